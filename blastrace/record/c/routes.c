/* The life of a recorded call: it is sent on its routes, run, and followed up. */
#include "recorder.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

PER_THREAD uint64_t inner_overhead;

static PER_THREAD struct {
    struct slot *slots[MOST_DEPTH];
    clockid_t clock;
    uint32_t process, id;
} thread;

uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

/* We are not told of forks. But a thread's clock derives from its id, and asking for it needs no system call. */
static void identify_thread(void) {
    clockid_t clock;
    pthread_getcpuclockid(pthread_self(), &clock);
    if (clock != thread.clock) {
        thread.clock = clock;
        thread.process = getpid();
        thread.id = syscall(SYS_gettid);
        memset(thread.slots, 0, sizeof thread.slots);
    }
}

static void hold(struct visit *visit, struct problem *problem) {
    size_t size = put_size(problem, BEFORE, NULL);
    bool is_small = size <= sizeof visit->small_hold && visit->count == 1;
    char *cursor = problem->held = is_small ? visit->small_hold : new_memory(size);
    if (cursor) {
        problem->held_size = size;
        put_operands(problem, BEFORE, NULL, copy_run, &cursor);
    }
}

static void list_event(const struct visit *visit, const struct problem *problem, enum event event, uint64_t nanoseconds) {
    struct listing listing = {event, nanoseconds, problem->device_nanoseconds, problem->call};
    if (visit->route & ROUTE_BRIEF)
        abbreviate(&listing.call);
    list(&listing);
}

/* A sample has the first call of each shape, and a share of the others. */
static bool is_in_sample(const struct passed_call *call) {
    static uint8_t shapes_met[1 << 20];
    const char *start = (char *)&call->head.entry, *end = (char *)&call->words[ENTRIES[call->head.entry].shape_word_count];
    uint8_t *met = &shapes_met[checksum(start, end - start) % LENGTH(shapes_met)];
    bool is_first = !*met;
    *met = true;
    return is_first || (uint32_t)checksum(&call->head.number, sizeof call->head.number) >= control->unsampled;
}

static struct reply begin(struct visit *visit, struct problem *problem) {
    if (visit->route & ROUTE_LIST)
        list_event(visit, problem, EVENT_BEGAN, 0);
    if (visit->route & ROUTE_CAPTURE)
        problem->captured = capture_begin(problem);
    bool asks = visit->route & ROUTE_ASK && (!control->unsampled || is_in_sample(&problem->call));
    if (asks || (visit->route & ROUTE_SCAN && problem->valid && is_abnormal(problem, BEFORE)))
        return ask_before(problem, false);
    if (visit->route & ROUTE_HOLD && problem->valid)
        hold(visit, problem);
    return (struct reply){DECISION_RUN};
}

static void end(struct visit *visit, struct problem *problem, uint64_t nanoseconds) {
    if (visit->route & ROUTE_TIME)
        list_event(visit, problem, EVENT_RETURNED, nanoseconds);
    if (problem->captured)
        capture_end(problem, problem->device_nanoseconds ? problem->device_nanoseconds : nanoseconds);
    bool scans = visit->route & ROUTE_SCAN && !(visit->route & ROUTE_ASK) && problem->valid;
    if (!problem->asked && scans && is_abnormal(problem, AFTER))
        ask_before(problem, true);
    if (problem->asked)
        ask_after(problem, nanoseconds);
    if (problem->held && problem->held != visit->small_hold)
        munmap(problem->held, problem->held_size);
}

/* A longjmp may have left some deeper ones taken. */
static void free_slots_from(int depth) {
    for (; depth < MOST_DEPTH; depth++) {
        free_slot(thread.slots[depth]);
        thread.slots[depth] = NULL;
    }
}

struct call_head new_head(enum route route, int64_t count, uint32_t site, uint16_t entry) {
    uint64_t first = ADD(*(route & ROUTE_LOGGED ? &control->calls : &control->unlogged_calls), count) + 1;
    identify_thread();
    return (struct call_head){first, thread.process, thread.id, site, entry};
}

static void number_problems(struct visit *visit, uint32_t site) {
    const struct entry *entry = visit->binding->entry;
    struct call_head head = new_head(visit->route, visit->count, site, entry->number);
    if (visit->route & ROUTE_LOGGED && entry->opaque)
        ADD(control->opaque_calls, 1);
    head.inner = visit->depth > 0;
    for (int64_t i = 0; i < visit->count; i++, head.number++)
        visit->problems[i].call.head = head;
}

/* Gives the nanoseconds that it took, less what we added to them. */
static uint64_t run_in_library(struct visit *visit, struct registers *registers) {
    bool timed = visit->depth || visit->route & (ROUTE_TIME | ROUTE_CAPTURE | ROUTE_ASK | ROUTE_HOLD);
    uint64_t earlier_overhead = inner_overhead, start = timed ? now() : 0;
    set_in_library(visit, true);
    if (thread.slots[visit->depth])
        STORE(thread.slots[visit->depth]->stage, STAGE_LIBRARY);
    call_real(visit->binding, registers);
    set_in_library(visit, false);
    if (!timed)
        return 0;
    visit->library_nanoseconds = now() - start;
    return visit->library_nanoseconds - (inner_overhead - earlier_overhead);
}

int64_t record(struct visit *visit, struct registers *registers, uint32_t site) {
    struct binding *binding = visit->binding;
    struct problem *problems = visit->problems;
    struct reply reply = {DECISION_RUN};
    number_problems(visit, site);
    free_slots_from(visit->depth);
    thread.slots[visit->depth] = visit->valid ? take_slot(&problems->call) : NULL;
    int64_t begun = 0;
    for (; begun < visit->count && reply.decision != DECISION_REFUSE; begun++) {
        reply = begin(visit, &problems[begun]);
        problems[begun].device_nanoseconds = reply.decision == DECISION_DONE ? reply.value : 0;
        visit->library_nanoseconds += problems[begun].device_nanoseconds;
    }
    uint64_t nanoseconds = reply.decision == DECISION_RUN ? run_in_library(visit, registers) : 0;
    free_slots_from(visit->depth);
    if (binding->entry->returns && reply.decision == DECISION_DONE)
        give_result(binding, registers, problems);
    else if (binding->entry->returns)
        keep_result(binding, registers, problems);
    for (int64_t i = 0; i < begun; i++)
        end(visit, &problems[i], nanoseconds / visit->count + problems[i].device_nanoseconds);
    return reply.decision == DECISION_REFUSE ? reply.value : 0;
}
