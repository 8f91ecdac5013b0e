/* One ring of records, in a file that the server and all of the program's processes map.
 *
 * A record is copied in under a lock and counts once `written` has moved, so that all calls have one order, and a
 * process may die at any moment. The locks are robust: the kernel frees those of the dead.
 */
#include "recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct ring {
    uint64_t capacity;
    atomic_uchar routes[MOST_ROUTINES];
    atomic_bool attached, closed;
    atomic_uint sites;
    pthread_mutex_t server; /* held for as long as the server reads */
    _Alignas(64) pthread_mutex_t writer;
    _Atomic uint64_t written;
    _Alignas(64) _Atomic uint64_t taken;
    union record records[];
};

static void stop(struct ring *ring) {
    for (int routine = 0; routine < MOST_ROUTINES; routine++)
        ring->routes[routine] = IGNORE;
}

/* The program's side. */

static struct ring *shared;
static char path[PATH_MAX];

void ring_attach(const char *directory) {
    snprintf(path, sizeof path, "%s/ring", directory);
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return;
    struct stat status;
    /* The mapping keeps this lock, also in forks, which tells the server that a process is left. */
    flock(file, LOCK_SH);
    if (fstat(file, &status) == 0) {
        struct ring *ring = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        if (ring != MAP_FAILED) {
            ring->attached = true;
            shared = ring;
        }
    }
    close(file);
}

enum route ring_route(int routine) { return shared ? shared->routes[routine] : IGNORE; }

uint32_t ring_new_site(void) { return shared ? ++shared->sites : 0; }

static bool server_reads(void) {
    if (!shared->closed && pthread_mutex_trylock(&shared->server) != EBUSY && !atomic_exchange(&shared->closed, true)) {
        stop(shared);
        unlink(path); /* nobody else is left to free its space */
        complain("warning: `blastrace run` has died; the program goes on with its own BLAS, and is not logged");
    }
    return !shared->closed;
}

void ring_append(const union record *record) {
    if (!shared)
        return;
    if (pthread_mutex_lock(&shared->writer) == EOWNERDEAD)
        pthread_mutex_consistent(&shared->writer);
    uint64_t position = shared->written;
    while (server_reads()) {
        if (position - shared->taken < shared->capacity) {
            shared->records[position % shared->capacity] = *record;
            atomic_store_explicit(&shared->written, position + 1, memory_order_release);
            break;
        }
        usleep(1000);
    }
    pthread_mutex_unlock(&shared->writer);
}

void ring_append_text(enum kind kind, uint32_t site, const char *text) {
    union record record = {.text = {.kind = kind, .site = site}};
    size_t length = strlen(text), kept = length < sizeof record.text.text ? length : sizeof record.text.text;
    memcpy(record.text.text, text + length - kept, kept); /* the end of a path says most */
    ring_append(&record);
}

/* The server's side, which ring.py calls. One thread opens and closes. */

EXPORT void blastrace_ring_open(struct ring *ring, uint64_t size) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&ring->server, &attributes);
    pthread_mutex_init(&ring->writer, &attributes);
    pthread_mutex_lock(&ring->server);
    ring->capacity = (size - sizeof *ring) / sizeof(union record);
}

EXPORT void blastrace_ring_close(struct ring *ring) {
    ring->closed = true;
    stop(ring);
    pthread_mutex_unlock(&ring->server);
}

EXPORT void blastrace_ring_route(struct ring *ring, int routine, int route) { ring->routes[routine] = route; }

EXPORT int blastrace_ring_attached(struct ring *ring) { return ring->attached; }

EXPORT int blastrace_ring_waiting(struct ring *ring) { return ring->written - ring->taken; }

EXPORT void blastrace_ring_take(struct ring *ring, union record *records, int count) {
    uint64_t first = ring->taken;
    for (int i = 0; i < count; i++)
        records[i] = ring->records[(first + i) % ring->capacity];
    ring->taken = first + count;
}
