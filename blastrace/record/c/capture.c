/* Appends records to the capture, which every process maps. So a record is safe as soon as it is whole, whoever is
 * killed. The server makes room in the file beforehand, since a write to a mapped hole on a full disk kills the writer.
 */
#include "recorder.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { WINDOW_SIZE = 1 << 22, ALIGNMENT = 1 << 16, KNOWN_DATA = 1 << 14 };

struct __attribute__((packed)) record_head {
    uint32_t kind;
    uint64_t length, checksum;
    uint32_t own_checksum;
};
_Static_assert(sizeof(struct record_head) == RECORD_HEAD_SIZE, "as in framing.py");

/* The part of the file that this process has mapped. There are two, so that a fork never finds one half changed. */
static struct window {
    char *address;
    uint64_t start, size;
} windows[2], *window;

static struct {
    uint64_t checksum, length, position;
} known_data[KNOWN_DATA];

static char *mapped_afresh(uint64_t start, uint64_t size) {
    int file = open_in_run_directory("capture");
    if (file < 0)
        return MAP_FAILED;
    char *address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, start);
    close(file);
    return address;
}

/* `start` must lie in the window that we have. Mapping on from there needs no descriptor, but emulators cannot do it. */
static bool move_window(uint64_t start, uint64_t size) {
    struct window *old = window, *new = &windows[old == windows];
    char *address = mremap(old->address + (start - old->start), 0, size, MREMAP_MAYMOVE);
    if (address == MAP_FAILED && (address = mapped_afresh(start, size)) == MAP_FAILED)
        return false;
    *new = (struct window){address, start, size};
    STORE(window, new);
    munmap(old->address, old->size);
    return true;
}

/* Before the program runs, since by its first call it may have no descriptor to spare. */
void map_capture(void) {
    uint64_t start = control->capture_end / ALIGNMENT * ALIGNMENT;
    windows[0] = (struct window){mapped_afresh(start, WINDOW_SIZE), start, WINDOW_SIZE};
    window = windows[0].address == MAP_FAILED ? NULL : windows;
}

/* The address of the file's end, with this many bytes mapped after it. */
static char *mapped_end(uint64_t length) {
    uint64_t end = control->capture_end, start = end / ALIGNMENT * ALIGNMENT;
    while (window && end + length > window->start + window->size) {
        uint64_t reachable = least(start, window->start + window->size - ALIGNMENT);
        uint64_t needed = reachable == start ? (end + length - start) / ALIGNMENT * ALIGNMENT : 0;
        if (!move_window(reachable, needed + WINDOW_SIZE))
            return NULL;
    }
    return window ? window->address + (end - window->start) : NULL;
}

/* Where the payload of a new record goes, or null. The next record's kind is part of what it needs. */
static char *start_record(uint64_t length) {
    uint64_t needed = RECORD_HEAD_SIZE + length + sizeof(uint32_t);
    while (!LOAD(control->capture_stopped) && control->capture_end + needed > LOAD(control->capture_allowed)) {
        STORE(control->capture_wanted, control->capture_end + needed);
        ring_doorbell();
        if (!server_listens())
            return NULL;
        pause_briefly();
    }
    char *head = LOAD(control->capture_stopped) ? NULL : mapped_end(needed);
    if (!head && !control->capture_stopped)
        ADD(control->lost, 1);
    return head ? head + RECORD_HEAD_SIZE : NULL;
}

/* A reader stops at a kind of 0, so the kind is written last. Gives the record's position. */
static uint64_t finish_record(enum kind kind, char *payload, uint64_t length, uint64_t payload_checksum) {
    struct record_head head = {kind, length, payload_checksum}, *written = (struct record_head *)payload - 1;
    uint64_t position = control->capture_end;
    head.own_checksum = checksum(&head, offsetof(struct record_head, own_checksum));
    memset(payload + length, 0, sizeof head.kind);
    memcpy((char *)written + sizeof head.kind, (char *)&head + sizeof head.kind, sizeof head - sizeof head.kind);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    written->kind = kind;
    STORE(control->capture_end, position + RECORD_HEAD_SIZE + length);
    return position;
}

static bool take_room(int64_t length) { return (control->capture_room -= length) >= 0; }

/* The position of a DATA record with an operand's elements, or 0. */
static uint64_t store_data(const struct problem *problem, int operand, enum moment moment, uint64_t length) {
    char *payload = start_record(length), *cursor = payload;
    if (!payload)
        return 0;
    each_run(problem, operand, moment, copy_run, &cursor);
    uint64_t sum = checksum(payload, length);
    typeof(*known_data) *known = &known_data[sum % KNOWN_DATA];
    if (known->checksum == sum && known->length == length)
        return known->position;
    if (!take_room(length))
        return 0;
    known->length = 0;
    known->position = finish_record(KIND_DATA, payload, length, sum);
    known->checksum = sum;
    STORE(known->length, length);
    return known->position;
}

/* Whether all of the operands are to be kept. The large ones then have positions. */
static bool store_large(const struct problem *problem, enum moment moment, uint64_t *positions) {
    for (int i = 0; i < ENTRIES[problem->call.head.entry].operand_count && control->capture_room >= 0; i++) {
        int64_t size = kept_size(problem, i, moment);
        if (size > control->capture_limit || size <= LONGEST_INLINE)
            take_room(greatest(size, 0));
        else if (!(positions[i] = store_data(problem, i, moment, size)))
            return false;
    }
    return problem->valid && control->capture_room >= 0;
}

static void append_operands(enum kind kind, const struct problem *problem, enum moment moment, uint64_t nanoseconds) {
    uint64_t positions[MOST_OPERANDS] = {0};
    bool kept = store_large(problem, moment, positions);
    struct operands_head head = head_of(problem, nanoseconds);
    uint64_t length = sizeof head + (kept ? put_size(problem, moment, positions) : 0);
    char *payload = kept || moment == AFTER ? start_record(length) : NULL;
    if (payload) {
        char *cursor = mempcpy(payload, &head, sizeof head);
        if (kept)
            put_operands(problem, moment, positions, copy_run, &cursor);
        finish_record(kind, payload, length, checksum(payload, length));
    }
}

/* The arguments come first and alone, so that a call which dies of a wild pointer is kept too. */
bool capture_begin(const struct problem *problem) {
    uint64_t length = sizeof(struct call_head) + ENTRIES[problem->call.head.entry].word_count * sizeof(uint64_t);
    lock(control->capture_lock);
    char *payload = start_record(length);
    if (payload) {
        memcpy(payload, &problem->call, length);
        finish_record(KIND_PASSED, payload, length, checksum(payload, length));
        append_operands(KIND_INPUTS, problem, BEFORE, 0);
    }
    unlock(control->capture_lock);
    return payload;
}

void capture_end(const struct problem *problem, uint64_t nanoseconds) {
    lock(control->capture_lock);
    append_operands(KIND_OUTPUTS, problem, AFTER, nanoseconds);
    unlock(control->capture_lock);
}

/* The server's side. It cannot wait long for the lock, whose holder may be waiting for room. */

EXPORT int blastrace_lock_capture(void) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += 2000000;
    deadline.tv_sec += deadline.tv_nsec / 1000000000;
    deadline.tv_nsec %= 1000000000;
    int status = pthread_mutex_timedlock((pthread_mutex_t *)control->capture_lock, &deadline);
    if (status == EOWNERDEAD)
        pthread_mutex_consistent((pthread_mutex_t *)control->capture_lock);
    return status == 0 || status == EOWNERDEAD;
}

EXPORT void blastrace_unlock_capture(void) { unlock(control->capture_lock); }
