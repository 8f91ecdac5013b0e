/* Decides which intercepted calls are recorded, and which of those are inner.
 *
 * A call inside a BLAS call is only its library's way of making it, and is passed on. LAPACK's calls of the BLAS and of
 * described routines are inner. A LAPACKE function is no call itself, but its caller is that of the calls that it makes.
 */
#include "recorder.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static PER_THREAD struct visit *innermost; /* it may have been left by a longjmp or an exception */
static uint64_t running_lapack_calls;      /* on all threads */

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

static bool is_lapacke(const struct binding *binding) { return binding->spelling->lapacke; }

/* After a longjmp the program may overwrite any one of these and spare the others. */
static uint64_t seal_of(const struct visit *visit) {
    uint64_t facts[] = {(uintptr_t)visit, (uintptr_t)visit->binding, (uintptr_t)visit->caller,
                        visit->depth,     visit->in_library,         visit->valid,
                        visit->hides_inner};
    return checksum(facts, sizeof facts);
}

void set_in_library(struct visit *visit, bool in_library) {
    visit->in_library = in_library;
    visit->seal = seal_of(visit);
}

static bool is_intact(const struct visit *visit) { return visit && visit->seal == seal_of(visit); }

/* The stack grows down. */
static bool may_enclose(const struct visit *outer, const struct visit *visit) { return outer > visit && is_intact(outer); }

static bool is_in_library(const void *caller, const struct visit *outer) {
    if (holds(outer->binding->object, caller) || is_in_recorder(caller))
        return true;
    const struct object *object = object_at(caller);
    return object && object->is_blas;
}

/* An invalid call often ends in a longjmp out of xerbla. A valid one after it is therefore no part of it. */
static bool follows_refusal(const struct visit *outer, struct binding *binding, struct registers *registers) {
    struct problem problem;
    if (!outer->in_library || outer->valid || binding->entry->grouped || is_lapacke(binding))
        return false;
    probe_once(binding);
    describe(binding, registers, &problem, 1);
    return problem.valid;
}

static bool is_only_a_step(const struct binding *binding, const struct visit *outer) {
    const struct entry *entry = binding->entry, *outer_entry = outer->binding->entry;
    if (!outer->in_library || is_lapacke(binding))
        return true;
    if (is_lapacke(outer->binding))
        return false;
    return !outer_entry->lapack || entry->opaque || entry == outer_entry || outer->depth + 1 == MOST_DEPTH;
}

/* OpenBLAS hands parts of an eigenproblem to its own threads, which call auxiliary routines such as dlaed4. */
static bool is_step_of_another_thread(const struct binding *binding, const void *caller) {
    return binding->entry->opaque && LOAD(running_lapack_calls) && holds(binding->object, caller);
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
static uint32_t admit(struct visit *visit, struct registers *registers) {
    struct binding *binding = visit->binding;
    if (is_numpy_self_test(binding, visit->caller) || !(visit->route & ~ROUTE_WHOLE) || is_lapacke(binding) ||
        is_workspace_query(binding->entry, registers) || !server_listens())
        return 0;
    uint32_t site = site_of(binding, visit->caller, visit->depth);
    visit->count = site ? count_problems(binding, registers) : 0;
    if (visit->count > 1)
        visit->problems = new_memory(visit->count * sizeof *visit->problems);
    if (!visit->problems)
        ADD(control->lost, 1);
    if (!visit->count || !visit->problems)
        return 0;
    describe(binding, registers, visit->problems, visit->count);
    visit->valid = visit->problems->valid;
    visit->seal = seal_of(visit);
    return site;
}

static void start_visit(struct visit *visit, struct binding *binding, void *caller, struct visit *outer) {
    bool is_inner = outer && !is_lapacke(outer->binding), is_hidden = is_inner && outer->hides_inner;
    if (outer)
        outer->has_called_on = true;
    visit->binding = binding;
    visit->caller = outer ? outer->caller : caller;
    visit->depth = is_inner ? outer->depth + 1 : 0;
    visit->route = (is_hidden ? control->unlogged_routes : control->routes)[binding->entry->number];
    visit->hides_inner = is_hidden || visit->route & ROUTE_WHOLE;
    visit->has_called_on = false;
    visit->valid = true;
    visit->count = visit->library_nanoseconds = 0;
    visit->problems = &visit->only_problem;
    set_in_library(visit, false);
}

static void pass_on(struct visit *visit, struct registers *registers) {
    set_in_library(visit, true);
    call_real(visit->binding, registers);
    bool has_worked = visit->binding->entry->returns_float || (int32_t)registers->returned_word >= 0;
    if (is_lapacke(visit->binding) && has_worked && !visit->has_called_on)
        control->tripped[HIDDEN_BY_LAPACKE] = true;
}

void intercept(struct binding *binding, struct registers *registers, void *caller) {
    struct visit visit, *previous = innermost, *above = may_enclose(previous, &visit) ? previous : NULL;
    struct visit *outer = above && is_in_library(caller, above) && !follows_refusal(above, binding, registers) ? above : NULL;
    bool interrupts_us = !outer && previous != &visit && is_intact(previous) && !previous->in_library;
    if (interrupts_us) /* from a signal handler, while we may hold a lock */
        ADD(control->lost, 1);
    if (interrupts_us || (outer ? is_only_a_step(binding, outer) : is_step_of_another_thread(binding, caller))) {
        call_real(binding, registers);
        return;
    }
    start_visit(&visit, binding, caller, outer);
    uint64_t start = visit.depth && visit.route & ~ROUTE_WHOLE ? now() : 0;
    innermost = &visit;
    if (binding->entry->lapack)
        ADD(running_lapack_calls, 1);
    uint32_t site = admit(&visit, registers);
    int64_t refused = site ? record(&visit, registers, site) : 0;
    if (!site)
        pass_on(&visit, registers);
    else if (start)
        inner_overhead += now() - start - visit.library_nanoseconds;
    if (binding->entry->lapack)
        ADD(running_lapack_calls, -1);
    /* LAPACK goes on after it has called the program back, as gees does to sort. */
    innermost = outer || (above && above->valid && above->binding->entry->lapack) ? above : NULL;
    if (visit.count > 1 && visit.problems)
        munmap(visit.problems, visit.count * sizeof *visit.problems);
    if (refused)
        call_xerbla(binding, refused); /* which may never return */
}
