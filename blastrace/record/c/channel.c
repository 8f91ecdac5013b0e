/* The file that the server and all of the program's processes map: a ring of calls, a mailbox, and the slots.
 *
 * A process may die at any moment. The locks are robust, so the kernel frees those of the dead, and nothing counts
 * until a last store says so.
 */
#include "recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_SLOT_TRIES = 64 };
_Static_assert(sizeof(pthread_mutex_t) <= sizeof control->ring_lock, "a lock must fit its room");

struct control *control;
static char run_directory[PATH_MAX / 2];
static struct stat standard_error;

static struct slot *slots(void) { return (struct slot *)(control + 1); }
static char *mailbox(void) { return (char *)(slots() + control->slot_count); }
static struct listing *ring(void) { return (struct listing *)(mailbox() + control->mailbox_size); }

static void wait_on(uint32_t *word, uint32_t value, long milliseconds) {
    syscall(SYS_futex, word, FUTEX_WAIT, value, &(struct timespec){.tv_nsec = milliseconds * 1000000}, NULL, 0);
}

static void wake(uint32_t *word) { syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0); }

/* Unlike usleep, this is no point at which a thread can be cancelled. */
void pause_briefly(void) { syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 150000}, NULL); }

/* If this thread holds it already, a longjmp has left it so. */
void lock(uint64_t *room) {
    if (pthread_mutex_lock((pthread_mutex_t *)room) == EOWNERDEAD)
        pthread_mutex_consistent((pthread_mutex_t *)room);
}

void unlock(uint64_t *room) { pthread_mutex_unlock((pthread_mutex_t *)room); }

/* The program's side. */

int open_in_run_directory(const char *name) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", run_directory, name);
    return open(path, O_RDWR | O_CLOEXEC);
}

EXPORT bool blastrace_attach(const char *directory) {
    struct stat status;
    snprintf(run_directory, sizeof run_directory, "%s", directory);
    fstat(STDERR_FILENO, &standard_error);
    int file = open_in_run_directory("channel");
    if (file < 0)
        return false;
    /* The mapping keeps this lock, also in forks, which tells the server that a process is left. */
    flock(file, LOCK_SH);
    void *mapped = fstat(file, &status) ? MAP_FAILED : mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    control = mapped == MAP_FAILED ? NULL : mapped;
    return control;
}

/* Unless the program has put a file of its own in the place of standard error. */
void complain(const char *message) {
    struct stat status;
    if (!fstat(STDERR_FILENO, &status) && status.st_ino == standard_error.st_ino && status.st_dev == standard_error.st_dev)
        dprintf(STDERR_FILENO, "blastrace: %s\n", message);
}

bool server_listens(void) {
    if (!LOAD(control->closed) && pthread_mutex_trylock((pthread_mutex_t *)control->server_lock) != EBUSY &&
        !__atomic_exchange_n(&control->closed, true, __ATOMIC_ACQ_REL)) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/channel", run_directory);
        unlink(path); /* nobody else is left to free its space */
        complain("warning: `blastrace run` has died; the program goes on with its own BLAS, and is not logged");
    }
    return !LOAD(control->closed);
}

void ring_doorbell(void) {
    STORE(control->doorbell, 1);
    wake(&control->doorbell);
}

void list(const struct listing *listing) {
    lock(control->ring_lock);
    uint64_t position = control->ring_written;
    while (position - LOAD(control->ring_taken) >= control->ring_capacity && server_listens())
        pause_briefly();
    if (position - LOAD(control->ring_taken) < control->ring_capacity) {
        ring()[position % control->ring_capacity] = *listing;
        STORE(control->ring_written, position + 1);
    }
    unlock(control->ring_lock);
    if (position % (control->ring_capacity / 4) == 0)
        ring_doorbell();
}

struct slot *take_slot(const struct passed_call *call) {
    for (int tries = 0; tries < MOST_SLOT_TRIES; tries++) {
        struct slot *slot = &slots()[(call->head.thread + tries) % control->slot_count];
        if (__atomic_compare_exchange_n(&slot->owner, &(uint32_t){0}, call->head.thread, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED)) {
            slot->call = *call;
            STORE(slot->stage, STAGE_RECORDER);
            return slot;
        }
    }
    return NULL;
}

void free_slot(struct slot *slot) {
    if (slot) {
        STORE(slot->stage, STAGE_FREE);
        STORE(slot->owner, 0);
    }
}

/* The mailbox's lock guards these. */
static size_t reply_read;
static bool broken;

static void await_turn(void) {
    for (uint32_t turn; !broken && (turn = LOAD(control->turn)) != TURN_PROGRAM; broken = !server_listens())
        wait_on(&control->turn, turn, 100);
}

static void hand_over(enum turn turn) {
    if (!broken) {
        STORE(control->turn, turn);
        ring_doorbell();
        await_turn();
    }
}

/* Knowing the length spares the server from moving a long message as it grows. */
void start_message(enum topic topic, size_t longest) {
    lock(control->mailbox_lock);
    broken = !server_listens();
    await_turn(); /* the last sender may have died waiting */
    control->piece_position = control->piece_length = 0;
    control->message_length = sizeof(uint64_t) + longest;
    put_in_message(NULL, (char *)&(uint64_t){topic}, sizeof(uint64_t));
}

void put_in_message(void *unused, char *start, size_t length) {
    while (length && !broken) {
        size_t part = least(length, control->mailbox_size - control->piece_length);
        memcpy(mailbox() + control->piece_length, start, part);
        control->piece_length += part;
        start += part;
        length -= part;
        if (length) {
            hand_over(TURN_TAKE_PIECE);
            control->piece_position += control->piece_length;
            control->piece_length = 0;
        }
    }
}

void send_message(void) {
    hand_over(TURN_TAKE_LAST_PIECE);
    reply_read = 0;
}

void take_from_reply(void *unused, char *start, size_t length) {
    while (length && !broken) {
        size_t part = least(length, control->piece_length - reply_read);
        memcpy(start, mailbox() + reply_read, part);
        reply_read += part;
        start += part;
        length -= part;
        if (length) {
            hand_over(TURN_GIVE_PIECE);
            reply_read = 0;
        }
    }
}

bool finish_message(void) {
    bool whole = !broken;
    unlock(control->mailbox_lock);
    return whole;
}

void tell_path(enum topic topic, const char *path) {
    start_message(topic, strlen(path));
    put_in_message(NULL, (char *)path, strlen(path));
    send_message();
    finish_message();
}

/* For layers/link.py. The reply is a Reply whose value is the length of the answer that follows. */
EXPORT int blastrace_ask(char *message, size_t length, char *answer, size_t room) {
    struct reply reply = {0};
    if (!control)
        return false;
    start_message(TOPIC_PYTHON, length);
    put_in_message(NULL, message, length);
    send_message();
    take_from_reply(NULL, (char *)&reply, sizeof reply);
    take_from_reply(NULL, answer, least(reply.value, room - 1));
    return finish_message();
}

/* The server's side, which channel.py calls from one thread. It has filled in the sizes. */

EXPORT void blastrace_open(struct control *mapped) {
    pthread_mutexattr_t attributes;
    control = mapped;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    uint64_t *locks[] = {control->server_lock, control->ring_lock, control->mailbox_lock, control->probe_lock,
                         control->capture_lock};
    for (size_t i = 0; i < LENGTH(locks); i++)
        pthread_mutex_init((pthread_mutex_t *)locks[i], &attributes);
    lock(control->server_lock);
}

EXPORT void blastrace_close(void) {
    STORE(control->closed, true);
    unlock(control->server_lock);
}

EXPORT void blastrace_wait(int milliseconds) {
    wait_on(&control->doorbell, 0, milliseconds);
    __atomic_exchange_n(&control->doorbell, 0, __ATOMIC_SEQ_CST);
}

/* Gives how many it took. */
EXPORT int blastrace_take_listings(struct listing *listings, int most) {
    uint64_t first = control->ring_taken;
    int count = least(LOAD(control->ring_written) - first, most);
    for (int i = 0; i < count; i++)
        listings[i] = ring()[(first + i) % control->ring_capacity];
    STORE(control->ring_taken, first + count);
    return count;
}

EXPORT int blastrace_turn(void) { return LOAD(control->turn); }

EXPORT void blastrace_give_turn(void) {
    STORE(control->turn, TURN_PROGRAM);
    wake(&control->turn);
}

EXPORT uint64_t blastrace_next_number(void) { return ADD(control->calls, 1) + 1; }
