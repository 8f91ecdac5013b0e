/* The calls that have returned while the device is still at work on them. Later calls and the exit see to them. */
#include "device.h"

#include <pthread.h>
#include <unistd.h>

enum { PLACES = 1 << 14 };
static const uint64_t PATIENCE = 5000000000; /* nanoseconds without progress, after which an exit goes ahead */

static struct device_call *places;
static uint64_t first, end;
static pid_t owner; /* a fork cannot use its parent's device */
static pthread_mutex_t taking = PTHREAD_MUTEX_INITIALIZER, settling = PTHREAD_MUTEX_INITIALIZER;

void settle_earlier_calls(void) {
    if (LOAD(first) == LOAD(end) || pthread_mutex_trylock(&settling))
        return;
    while (first < LOAD(end)) {
        struct device_call *call = &places[first % PLACES];
        int place = LOAD(call->place);
        if (place == PLACE_TAKEN || (place == PLACE_LEFT && !settle(call, false)))
            break;
        STORE(first, first + 1);
    }
    pthread_mutex_unlock(&settling);
}

static void settle_all_calls(void) {
    uint64_t seen = first, deadline = now() + PATIENCE;
    while (getpid() == owner && LOAD(first) < LOAD(end) && now() < deadline && server_listens()) {
        settle_earlier_calls();
        if (LOAD(first) == seen)
            pause_briefly();
        else
            seen = LOAD(first), deadline = now() + PATIENCE;
    }
}

/* Exit handlers run last to first, so ours comes before those of the device's runtime, which is running by now. */
static void start(const struct object *library) {
    int (*at_exit)(void (*)(void), void *, void *) = find_for_program(library, "__cxa_atexit");
    places = new_memory(PLACES * sizeof *places);
    owner = getpid();
    if (at_exit)
        at_exit(settle_all_calls, NULL, NULL);
}

struct device_call *take_place(const struct object *library) {
    struct device_call *call = NULL;
    pthread_mutex_lock(&taking);
    if (!owner)
        start(library);
    if (places && end - LOAD(first) < PLACES) {
        call = &places[end % PLACES];
        call->place = PLACE_TAKEN;
        STORE(end, end + 1);
    }
    pthread_mutex_unlock(&taking);
    return call;
}

void leave_place(struct device_call *call, bool is_settled) { STORE(call->place, is_settled ? PLACE_FREE : PLACE_LEFT); }
