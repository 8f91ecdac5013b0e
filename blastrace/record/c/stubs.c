/* The stubs that stand in for symbols, and the way from a stub to C and on to the real function.
 *
 * On both processors, integers and pointers are passed apart from floating-point numbers. So one function that takes
 * plenty of each can pass on the arguments of any other. A stub hands it its binding as an eighth floating-point one.
 */
#include "recorder.h"

#include <complex.h>
#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define STUB_COUNT 65536
#define STUB_SIZE 16
#define BINDING_SIZE 64
#define TEXT(number) #number
#define NUMBER(macro) TEXT(macro)

struct binding bindings[STUB_COUNT];
extern char stubs[STUB_COUNT][STUB_SIZE] __attribute__((visibility("hidden")));
_Static_assert(sizeof(struct binding) == BINDING_SIZE, "the stubs step through the bindings");
_Static_assert(offsetof(struct binding, function) == 8 && offsetof(struct binding, tripped) == 16, "see the assembly");

#if defined(__x86_64__)
#define STUB "endbr64; lea bindings + offset(%rip), %r11; jmp *(%r11)"
#define HANDLER(function) "endbr64; movq %r11, %xmm7; jmp " function
#define TRIPWIRE "endbr64; mov 16(%r11), %r10; movb $1, (%r10); jmp *8(%r11)"
#elif defined(__aarch64__)
#define STUB "adrp x16, bindings + offset; add x16, x16, :lo12:bindings + offset; ldr x17, [x16]; br x17"
#define HANDLER(function) "fmov d7, x16; b " function
#define TRIPWIRE "ldr x17, [x16, 16]; mov w9, 1; strb w9, [x17]; ldr x17, [x16, 8]; br x17"
#endif
#define DEFINE(name, code) ".globl " name "; .hidden " name "; " name ": " code "\n"

__asm__(".pushsection .text; .balign 16; .set offset, 0\n"
        DEFINE("stubs", ".rept " NUMBER(STUB_COUNT) "\n" STUB "\n.balign " NUMBER(STUB_SIZE) "\n"
                        ".set offset, offset + " NUMBER(BINDING_SIZE) "\n.endr")
        DEFINE("handle_word", HANDLER("wrap_word"))
        DEFINE("handle_float", HANDLER("wrap_float"))
        DEFINE("handle_device", HANDLER("wrap_device"))
        DEFINE("handle_teardown", HANDLER("wrap_teardown"))
        DEFINE("handle_new_user_event", HANDLER("wrap_new_user_event"))
        DEFINE("handle_set_user_event", HANDLER("wrap_set_user_event"))
        DEFINE("handle_dladdr", HANDLER("wrap_dladdr"))
        DEFINE("handle_exec", HANDLER("wrap_exec"))
        DEFINE("handle_tripwire", TRIPWIRE)
        ".popsection");

/* Those of a closed library are taken last, since threads may still use them while the process exits. */
struct binding *new_binding(void) {
    static size_t next;
    for (size_t tries = 0; tries < STUB_COUNT; tries++) {
        struct binding *binding = &bindings[next++ % STUB_COUNT];
        if (!binding->object || !binding->object->open)
            return binding;
    }
    return NULL;
}

struct binding *binding_of(const void *stub) {
    size_t index = ((uintptr_t)stub - (uintptr_t)stubs) / STUB_SIZE;
    return index < STUB_COUNT ? &bindings[index] : NULL;
}

void *stub_of(const struct binding *binding) { return stubs[binding - bindings]; }

void *real_function(struct binding *binding) {
    if (!binding->function)
        binding->function = binding->resolver(getauxval(AT_HWCAP), NULL);
    return binding->function;
}

bool is_in_recorder(const void *address) {
    __attribute__((visibility("hidden"))) extern const char __ehdr_start[], _etext[]; /* from the linker */
    return __ehdr_start <= (const char *)address && (const char *)address < _etext;
}

static struct binding *handed(double eighth) {
    struct binding *binding;
    memcpy(&binding, &eighth, sizeof binding);
    return binding;
}

#define TEN_WORDS(f, tens) f(tens##0), f(tens##1), f(tens##2), f(tens##3), f(tens##4), f(tens##5), f(tens##6), \
                           f(tens##7), f(tens##8), f(tens##9)
#define EACH_WORD(f) TEN_WORDS(f, ), TEN_WORDS(f, 1), TEN_WORDS(f, 2), TEN_WORDS(f, 3), f(40), f(41)
#define DECLARED(i) uint64_t word##i
#define NAMED(i) word##i
#define STORED(i) registers->words[i]
#define FLOATS double f0, double f1, double f2, double f3, double f4, double f5, double f6, double eighth
_Static_assert(MOST_PASSED == 42, "EACH_WORD must list as many words as an entry point can take");

void call_real(struct binding *binding, struct registers *registers) {
    const double *f = registers->floats;
    if (binding->handler == handle_float) {
        double complex (*function)(EACH_WORD(DECLARED), double, double, double, double) = real_function(binding);
        double complex returned = function(EACH_WORD(STORED), f[0], f[1], f[2], f[3]);
        memcpy(registers->returned_floats, &returned, sizeof returned);
    } else {
        uint64_t (*function)(EACH_WORD(DECLARED), double, double, double, double) = real_function(binding);
        registers->returned_word = function(EACH_WORD(STORED), f[0], f[1], f[2], f[3]);
    }
}

uint64_t wrap_word(EACH_WORD(DECLARED), FLOATS) {
    struct registers registers = {{EACH_WORD(NAMED)}, {f0, f1, f2, f3}};
    intercept(handed(eighth), &registers, __builtin_return_address(0));
    return registers.returned_word;
}

/* A complex double fills both registers in which any floating-point result can come back. */
double complex wrap_float(EACH_WORD(DECLARED), FLOATS) {
    struct registers registers = {{EACH_WORD(NAMED)}, {f0, f1, f2, f3}};
    intercept(handed(eighth), &registers, __builtin_return_address(0));
    return CMPLX(registers.returned_floats[0], registers.returned_floats[1]);
}

uint64_t wrap_device(EACH_WORD(DECLARED), FLOATS) {
    struct registers registers = {{EACH_WORD(NAMED)}, {f0, f1, f2, f3}};
    intercept_device(handed(eighth), &registers, __builtin_return_address(0));
    return registers.returned_word;
}

/* cublasDestroy waits for the device anyway, and a reset of the device often follows, which would cost us the times. */
int wrap_teardown(void *handle, FLOATS) {
    int status = ((int (*)(void *))handed(eighth)->function)(handle);
    settle_earlier_calls();
    return status;
}

void *wrap_new_user_event(void *context, int *error, FLOATS) {
    void *event = ((void *(*)(void *, int *))handed(eighth)->function)(context, error);
    ADD(unset_user_events, event != NULL);
    return event;
}

int wrap_set_user_event(void *event, int status, FLOATS) {
    int error = ((int (*)(void *, int))handed(eighth)->function)(event, status);
    ADD(unset_user_events, -!error);
    return error;
}

/* A program that asks where a function lies, as R does of dgemm_, is told of the library and not of us. */
int wrap_dladdr(void *address, Dl_info *info, void **extra, int flags, FLOATS) {
    int (*real)(void *, Dl_info *, void **, int) = handed(eighth)->function;
    struct binding *asked = binding_of(address);
    int found = real(asked ? real_function(asked) : address, info, extra, flags);
    if (found && asked) {
        info->dli_sname = asked->name;
        info->dli_saddr = stub_of(asked);
    }
    return found;
}

static bool has_variable(char **environment, const char *name) {
    if (!environment)
        return program_getenv(name);
    size_t length = strlen(name);
    while (*environment && (strncmp(*environment, name, length) != 0 || (*environment)[length] != '='))
        environment++;
    return *environment;
}

/* A child that is static, or lacks our variables, makes calls that nobody sees. */
int wrap_exec(DECLARED(0), DECLARED(1), DECLARED(2), DECLARED(3), DECLARED(4), DECLARED(5), FLOATS) {
    const struct binding *binding = handed(eighth);
    uint64_t words[] = {word0, word1, word2, word3, word4, word5};
    char **environment = binding->environment == NONE ? NULL : (char **)words[binding->environment];
    bool is_empty = binding->environment != NONE && !environment;
    bool escapes = is_empty || !has_variable(environment, "LD_AUDIT") || !has_variable(environment, RUN_VARIABLE);
    const char *path = (const char *)words[binding->path];
    if (path && (!strchr(path, '/') || access(path, X_OK) == 0)) /* a search of PATH may try many */
        tell_path(escapes ? TOPIC_ESCAPED_CHILD : TOPIC_CHILD, path);
    int (*real)(DECLARED(0), DECLARED(1), DECLARED(2), DECLARED(3), DECLARED(4), DECLARED(5)) = binding->function;
    return real(word0, word1, word2, word3, word4, word5);
}
