/* The life of an intercepted call: it is described, sent on its routes, run, and followed up. */
#include "recorder.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct visit {
    const struct visit *self; /* for as long as its stack frame is intact */
    struct binding *binding;
    enum route route;
    bool in_library, valid;
    int64_t count;
    struct problem *problems, only_problem;
    char small_hold[1024];
};

static PER_THREAD struct {
    struct visit *outermost; /* it may have been left by a longjmp or an exception */
    struct slot *slot;
    clockid_t clock;
    uint32_t process, id;
} thread;

static uint64_t now(void) {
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
        thread.slot = NULL;
    }
}

/* Asks. */

static struct reply reply_to_message(void) {
    struct reply reply = {DECISION_RUN};
    send_message();
    take_from_reply(NULL, (char *)&reply, sizeof reply);
    if (reply.decision == DECISION_ABORT) {
        finish_message();
        abort();
    }
    return reply;
}

static void put_head(const struct problem *problem, uint64_t nanoseconds) {
    struct operands_head head = head_of(problem, nanoseconds);
    put_in_message(NULL, (char *)&head, sizeof head);
}

/* The inputs are the program's, or those that were held, or by now none. */
static struct reply ask_before(struct problem *problem, bool has_run) {
    start_message(TOPIC_BEGIN, sizeof problem->call + sizeof(struct operands_head) + put_size(problem, BEFORE, NULL));
    put_in_message(NULL, (char *)&problem->call, sizeof problem->call);
    put_head(problem, 0);
    if (has_run)
        put_in_message(NULL, problem->held, problem->held_size);
    else
        put_operands(problem, BEFORE, NULL, put_in_message, NULL);
    struct reply reply = reply_to_message();
    for (int i = 0; i < ENTRIES[problem->call.head.entry].operand_count && reply.decision == DECISION_DONE; i++)
        if (kept_size(problem, i, AFTER) >= 0)
            each_run(problem, i, take_from_reply, NULL);
    if (!finish_message() && reply.decision == DECISION_DONE) {
        complain("error: `blastrace run` has died with a result half written");
        abort();
    }
    problem->asked = reply.decision == DECISION_RUN;
    return reply;
}

static void ask_after(struct problem *problem, uint64_t nanoseconds) {
    start_message(TOPIC_END, sizeof(struct operands_head) + put_size(problem, AFTER, NULL));
    put_head(problem, nanoseconds);
    put_operands(problem, AFTER, NULL, put_in_message, NULL);
    reply_to_message();
    finish_message();
}

/* Routes. */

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
    size_t length = sizeof call->head.entry + ENTRIES[call->head.entry].shape_word_count * sizeof *call->words;
    uint8_t *met = &shapes_met[checksum(&call->head.entry, length) % LENGTH(shapes_met)];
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

/* Only where the server does the library's work, and so must refuse as the library would. */
static void call_xerbla(const struct binding *binding, int64_t position) {
    const char *routine = binding->entry->name_in_errors;
    char name[64];
    snprintf(name, sizeof name, "%sxerbla%s", binding->spelling->prefix, binding->spelling->suffix);
    void *xerbla = find_for_program(binding->object, name);
    if (!xerbla) {
        dprintf(STDERR_FILENO, "blastrace: error: argument %d of %s is invalid\n", (int)position, routine);
    } else if (binding->entry->cblas) {
        /* While this is set, Netlib's handler takes the position for one in the column-major call. */
        int *row_major = find_for_program(binding->object, "RowMajorStrg");
        if (row_major)
            *row_major = 0;
        ((void (*)(int64_t, const char *, const char *, ...))xerbla)(position, routine, "");
    } else {
        ((void (*)(const char *, int64_t *, size_t))xerbla)(routine, &position, strlen(routine));
    }
}

static void free_own_slot(void) {
    free_slot(thread.slot);
    thread.slot = NULL;
}

static void record(struct visit *visit, struct registers *registers, uint32_t site) {
    struct binding *binding = visit->binding;
    struct problem *problems = visit->problems;
    struct reply reply = {DECISION_RUN};
    uint64_t first_number = ADD(*(visit->route & ROUTE_LOGGED ? &control->calls : &control->other_calls), visit->count) + 1;
    for (int64_t i = 0; i < visit->count; i++)
        problems[i].call.head = (struct call_head){first_number + i, thread.process, thread.id, site, binding->entry->number};
    free_own_slot();
    thread.slot = visit->valid ? take_slot(&problems->call) : NULL;
    int64_t begun = 0;
    for (; begun < visit->count && reply.decision != DECISION_REFUSE; begun++) {
        reply = begin(visit, &problems[begun]);
        problems[begun].device_nanoseconds = reply.decision == DECISION_DONE ? reply.value : 0;
    }
    bool timed = visit->route & (ROUTE_TIME | ROUTE_CAPTURE | ROUTE_ASK | ROUTE_HOLD);
    uint64_t start = timed ? now() : 0;
    if (reply.decision == DECISION_RUN) {
        visit->in_library = true;
        if (thread.slot)
            STORE(thread.slot->stage, STAGE_LIBRARY);
        call_real(binding, registers);
        visit->in_library = false;
    }
    uint64_t nanoseconds = timed ? now() - start : 0;
    free_own_slot();
    if (binding->entry->returns && reply.decision == DECISION_DONE)
        give_result(binding, registers, problems);
    else if (binding->entry->returns)
        keep_result(binding, registers, problems);
    for (int64_t i = 0; i < begun; i++)
        end(visit, &problems[i], nanoseconds / visit->count + problems[i].device_nanoseconds);
    thread.outermost = NULL;
    if (reply.decision == DECISION_REFUSE)
        call_xerbla(binding, reply.value); /* which may never return */
}

/* Which calls are recorded. */

/* Whether a library makes this call to carry out another, as Netlib's CBLAS does. The stack grows down. */
static bool is_within(const struct visit *outer, const struct visit *visit, const void *caller) {
    const struct object *object = outer > visit ? object_at(caller) : NULL;
    return outer > visit && outer->self == outer && (is_in_recorder(caller) || (object && object->is_blas));
}

/* `import numpy` calls sdot once, to see that its BLAS works. */
static bool is_numpy_self_test(const struct binding *binding, const void *caller) {
    static bool numpy_has_called;
    const struct object *object = numpy_has_called || !strstr(binding->name, "sdot") ? NULL : object_at(caller);
    if (!object || !strstr(object->path, "_multiarray_umath"))
        return false;
    numpy_has_called = true;
    return true;
}

/* Describes the call, and gives its site. Without one it is only passed on. */
static uint32_t admit(struct visit *visit, struct registers *registers, void *caller) {
    struct binding *binding = visit->binding;
    if (is_numpy_self_test(binding, caller) || !visit->route || !server_listens())
        return 0;
    identify_thread();
    uint32_t site = site_of(binding, caller);
    visit->count = site ? count_problems(binding, registers) : 0;
    if (visit->count > 1)
        visit->problems = new_memory(visit->count * sizeof *visit->problems);
    if (!visit->problems)
        ADD(control->lost, 1);
    if (!visit->count || !visit->problems)
        return 0;
    describe(binding, registers, visit->problems, visit->count);
    visit->valid = visit->problems->valid;
    return site;
}

/* An invalid call often ends in a longjmp out of xerbla. A valid one after it is therefore no part of it. */
static bool is_valid(struct binding *binding, struct registers *registers) {
    struct problem problem;
    probe_once(binding);
    describe(binding, registers, &problem, 1);
    return problem.valid;
}

void intercept(struct binding *binding, struct registers *registers, void *caller) {
    struct visit visit, *outer = thread.outermost;
    bool is_inner = is_within(outer, &visit, caller);
    if (is_inner && outer->in_library && !outer->valid && !binding->entry->grouped)
        is_inner = !is_valid(binding, registers);
    bool interrupts_us = !is_inner && outer && outer != &visit && outer->self == outer && !outer->in_library;
    if (interrupts_us) /* from a signal handler, while we may hold a lock */
        ADD(control->lost, 1);
    if (is_inner || interrupts_us) {
        call_real(binding, registers);
        return;
    }
    visit.self = &visit;
    visit.binding = binding;
    visit.route = control->routes[binding->entry->number];
    visit.in_library = false;
    visit.valid = true;
    visit.count = 0;
    visit.problems = &visit.only_problem;
    thread.outermost = &visit;
    uint32_t site = admit(&visit, registers, caller);
    if (site) {
        record(&visit, registers, site);
    } else {
        visit.in_library = true;
        call_real(binding, registers);
    }
    thread.outermost = NULL;
    if (visit.count > 1 && visit.problems)
        munmap(visit.problems, visit.count * sizeof *visit.problems);
}
