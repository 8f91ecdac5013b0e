/* Turns a call into a record, and sends it on its route. */
#include "recorder.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int32_t process;
static PER_THREAD int32_t thread;
/* A BLAS may call its own symbols, as Netlib's CBLAS does. Unlike a depth count, this recovers from a longjmp. */
static PER_THREAD struct visit *outermost;

static void note_ids(void) {
    process = getpid();
    thread = 0;
}

static void attach(void) {
    const char *directory = getenv("_BLASTRACE_RUN");
    note_ids();
    pthread_atfork(NULL, NULL, note_ids);
    if (directory) {
        link_locate(directory);
        ring_attach(directory);
    }
}

/* Another library's constructor may call BLAS before this one has run. */
__attribute__((constructor)) static void start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    pthread_once(&once, attach);
    errno = saved_errno;
}

void complain(const char *message) { dprintf(STDERR_FILENO, "blastrace: %s\n", message); }

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static void read_scalar(struct call *call, int index, char type, const void *value) {
    double *parts = call->scalars[index];
    for (int part = 0; part < (type == 'c' || type == 'z' ? 2 : 1); part++)
        parts[part] = type == 's' || type == 'c' ? ((const float *)value)[part] : ((const double *)value)[part];
    bool special = parts[1] == 0 && (parts[0] == 0 || parts[0] == 1 || parts[0] == -1);
    call->classes[index] = special ? (int8_t)parts[0] : 2;
}

/* `args` has the address of each argument. Fortran passes everything by reference, and CBLAS only complex numbers. */
static void describe(struct call *call, const struct binding *binding, void **args, void *result) {
    const struct symbol *symbol = binding->symbol;
    if (!thread)
        thread = syscall(SYS_gettid);
    *call = (struct call){.kind = CALL, .routine = symbol->routine, .cblas = symbol->cblas, .wide = binding->wide,
                          .process = process, .thread = thread, .site = binding->site};
    if (binding->result_first)
        result = *(void **)*args++;
    int flags = 0, integers = 0, scalars = 0, operands = 0;
    for (const char *param = symbol->params; *param; param++, args++) {
        bool by_reference = !symbol->cblas || *param == 'p' || *param == 'c' || *param == 'z';
        void *value = by_reference ? *(void **)*args : *args;
        int32_t narrow;
        switch (*param) {
        case 'f':
            narrow = symbol->cblas ? (int32_t)*(int64_t *)value : *(uint8_t *)value;
            call->flags[flags++] = (uint32_t)narrow > UINT8_MAX ? UINT8_MAX : narrow;
            break;
        case 'i':
            memcpy(&narrow, value, sizeof narrow);
            call->integers[integers++] = binding->wide ? *(int64_t *)value : narrow;
            break;
        case 'p':
        case 'v':
            call->addresses[operands++] = value;
            break;
        default:
            read_scalar(call, scalars++, *param, value);
        }
    }
    if (result)
        call->addresses[operands] = result;
}

/* `import numpy` calls sdot once, to see that its BLAS works. */
static bool is_numpy_self_test(const struct binding *binding) {
    static bool numpy_has_called;
    if (!binding->in_numpy || numpy_has_called)
        return false;
    numpy_has_called = true;
    return strstr(binding->symbol->name, "sdot");
}

/* Whether the program's own BLAS is to run the call. */
static bool announce(struct visit *visit, void **args, void *result) {
    struct call *call = &visit->record.call;
    describe(call, visit->binding, args, result);
    if (visit->route == ASK) {
        int64_t bad_position;
        enum verdict verdict = link_begin(call, &bad_position);
        visit->route = verdict == RUN ? ASK : verdict == BROKEN ? TIME : IGNORE;
        if (verdict == REFUSE) {
            outermost = NULL; /* xerbla may never return */
            call_xerbla(visit->binding, bad_position);
        }
        if (verdict == DONE || verdict == REFUSE)
            return false;
    }
    if (visit->route == LIST || visit->route == TIME)
        ring_append(&visit->record);
    return true;
}

void *enter(struct visit *visit, const struct symbol *symbol, void **args, void *result, void *caller) {
    int saved_errno = errno;
    if (!process)
        start();
    visit->outermost = !outermost || visit >= outermost; /* the stack grows down */
    if (visit->outermost)
        outermost = visit;
    visit->binding = binding_for(symbol, caller);
    visit->route = visit->outermost && !is_numpy_self_test(visit->binding) ? ring_route(symbol->routine) : IGNORE;
    bool runs = visit->route == IGNORE || announce(visit, args, result);
    if (runs && !visit->binding->function) {
        dprintf(STDERR_FILENO, "blastrace: error: the program calls %s, but has loaded no BLAS with it\n", symbol->name);
        _exit(127);
    }
    if (visit->route >= TIME)
        visit->start = now();
    errno = saved_errno;
    return runs ? visit->binding->function : NULL;
}

void leave(struct visit *visit) {
    if (visit->route >= TIME) {
        int saved_errno = errno;
        visit->record.call.kind = RETURN;
        visit->record.call.nanoseconds = now() - visit->start;
        if (visit->route == ASK)
            link_end(&visit->record.call);
        else
            ring_append(&visit->record);
        errno = saved_errno;
    }
    if (visit->outermost)
        outermost = NULL;
}
