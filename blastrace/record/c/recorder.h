/* The recorder is preloaded into a program, where it stands in for every BLAS symbol.
 *
 * It knows how arguments are passed, and nothing of what they mean: a call becomes a record, which either joins a
 * ring in shared memory (ring.c) or opens a conversation in which the server asks for operands (link.c).
 * wire.py mirrors the enums and the records.
 */
#define _GNU_SOURCE
#include <stdbool.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))

enum kind { CALL, RETURN, SITE, LIBRARY };
enum route { IGNORE, LIST, TIME, ASK };
enum { MOST_ROUTINES = 256 };

/* Each array is in the order of the parameters. */
struct call {
    uint8_t kind;
    int8_t classes[2]; /* of the scalars, for a profile: 0, 1, -1, or 2 for any other value */
    /* The shape. */
    uint8_t routine, cblas, wide;
    uint8_t flags[10];
    int64_t integers[7];
    /* What differs between calls of one shape. */
    int64_t nanoseconds; /* in a RETURN */
    int32_t process, thread;
    int64_t site;
    double scalars[2][2];
    char *addresses[5];
};

/* The name of a call site, or of the library that it calls. Site 0 stands for a library that is merely loaded. */
struct text {
    uint8_t kind;
    uint32_t site;
    char text[sizeof(struct call) - 8];
};

union record {
    struct call call;
    struct text text;
};

/* An exported name. `params` has a letter for each: f flag, i integer, s d c z scalar, p operand, v operand by value. */
struct symbol {
    const char *name, *params;
    const char *xerbla, *name_in_errors;
    uint8_t routine;
    bool cblas, wide, returns_complex;
};

/* A symbol as one call site sees it. */
struct binding {
    const struct binding *next;
    const struct symbol *symbol;
    void *caller, *function;
    uint32_t site;
    bool wide;         /* integers have 64 bits */
    bool result_first; /* a complex result goes through a hidden first argument, as in MKL and f2c */
    bool in_numpy;
};

/* A call between `enter` and `leave`. */
struct visit {
    union record record;
    const struct binding *binding;
    enum route route;
    bool outermost;
    int64_t start;
};

/* intercept.c: what the generated functions call. `enter` gives the program's own function, if that is to run. */
void *enter(struct visit *visit, const struct symbol *symbol, void **args, void *result, void *caller);
void leave(struct visit *visit);
void complain(const char *message);

/* binding.c */
const struct binding *binding_for(const struct symbol *symbol, void *caller);
void call_xerbla(const struct binding *binding, int64_t position);

/* ring.c */
void ring_attach(const char *directory);
enum route ring_route(int routine);
void ring_append(const union record *record);
void ring_append_text(enum kind kind, uint32_t site, const char *text);
uint32_t ring_new_site(void);

/* link.c */
enum verdict { RUN, FORWARD, DONE, REFUSE, BROKEN };
void link_locate(const char *directory);
enum verdict link_begin(const struct call *call, int64_t *bad_position);
void link_end(const struct call *call);
