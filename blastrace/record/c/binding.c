/* Finds the function that a call would have reached without us, once for each call site. */
#include "recorder.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 4093 };
static const struct binding *bindings[BUCKETS];

static Dl_info object_at(const void *address) {
    Dl_info info;
    return address && dladdr(address, &info) && info.dli_fname ? info : (Dl_info){.dli_fname = ""};
}

/* Looks in a loaded object and in those that it needs. The object then stays loaded. */
static void *find_in(const char *path, const char *name) {
    void *object = *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *found = object ? dlsym(object, name) : NULL;
    if (found && object_at(found).dli_fbase != object_at(bindings).dli_fbase)
        return found;
    if (object)
        dlclose(object);
    return NULL;
}

struct nth_object {
    int remaining;
    char path[PATH_MAX];
};

static int copy_nth_path(struct dl_phdr_info *info, size_t size, void *data) {
    struct nth_object *nth = data;
    return nth->remaining-- == 0 && snprintf(nth->path, sizeof nth->path, "%s", info->dlpi_name) >= 0;
}

/* In the loader's order: the global scope, then the caller's. A tail call hides the caller, so then anywhere. */
static void *find(void *scope, const char *name, void *caller) {
    void *found = dlsym(scope, name);
    if (!found)
        found = find_in(object_at(caller).dli_fname, name);
    /* One object at a time, since dlopen within dl_iterate_phdr can deadlock. */
    for (int index = 0; !found; index++) {
        struct nth_object nth = {.remaining = index};
        if (!dl_iterate_phdr(copy_nth_path, &nth))
            break;
        found = find_in(nth.path, name);
    }
    return found;
}

/* Some libraries take 64-bit integers under the plain names. To them, this length is negative and not 1. */
static bool takes_wide_integers(const char *library) {
    int (*idamax)(int64_t *, double *, int64_t *) = find_in(library, "idamax_");
    int64_t length = INT64_MIN + 1, increment = 1;
    return idamax && idamax(&length, &(double){1}, &increment) == 0;
}

/* An empty dot product in either convention. Its first argument is a length below 1, or the place for a zero. */
static bool takes_result_first(void *function) {
    int64_t first[2] = {INT64_MIN}, zero = 0;
    ((void (*)(void *, void *, void *, void *, void *, void *))function)(first, &zero, &zero, &zero, &zero, &zero);
    return first[0] == 0;
}

static void name_site(uint32_t site, char *caller) {
    Dl_info object = object_at(caller);
    char text[256];
    char *start = object.dli_sname ? object.dli_saddr : object.dli_fbase;
    snprintf(text, sizeof text, "%s(%s+%#tx)", basename(object.dli_fname), object.dli_sname ? object.dli_sname : "",
             caller - start);
    ring_append_text(SITE, site, text);
}

static struct binding *new_binding(const struct symbol *symbol, void *caller) {
    struct binding *binding = malloc(sizeof *binding);
    if (!binding)
        abort();
    void *function = find(RTLD_NEXT, symbol->name, caller);
    const char *library = object_at(function).dli_fname;
    *binding = (struct binding){
        .symbol = symbol,
        .caller = caller,
        .function = function,
        .site = ring_new_site(),
        .wide = symbol->wide || takes_wide_integers(library),
        .result_first = symbol->returns_complex && function && takes_result_first(function),
        .in_numpy = strstr(object_at(caller).dli_fname, "_multiarray_umath"),
    };
    find_in(library, symbol->name); /* so that it stays loaded */
    dlerror();                      /* the program must not find our failed searches */
    name_site(binding->site, caller);
    ring_append_text(LIBRARY, binding->site, library);
    return binding;
}

/* Two BLAS libraries may share a name in one process, so each caller keeps its own. */
const struct binding *binding_for(const struct symbol *symbol, void *caller) {
    const struct binding **bucket = &bindings[(uintptr_t)caller % BUCKETS];
    const struct binding *first = __atomic_load_n(bucket, __ATOMIC_ACQUIRE);
    for (const struct binding *known = first; known; known = known->next)
        if (known->caller == caller && known->symbol == symbol)
            return known;
    struct binding *binding = new_binding(symbol, caller);
    binding->next = first;
    while (!__atomic_compare_exchange_n(bucket, &binding->next, binding, false, __ATOMIC_RELEASE, __ATOMIC_ACQUIRE)) {
    }
    return binding;
}

void call_xerbla(const struct binding *binding, int64_t position) {
    const struct symbol *symbol = binding->symbol;
    const char *name = symbol->name_in_errors;
    void *xerbla = find(RTLD_DEFAULT, symbol->xerbla, binding->caller);
    if (!xerbla) {
        fprintf(stderr, "blastrace: error: argument %d of %s is invalid\n", (int)position, name);
    } else if (symbol->cblas) {
        /* While this is set, Netlib's handler takes the position for one in the column-major call. */
        int *row_major = find(RTLD_DEFAULT, "RowMajorStrg", binding->caller);
        if (row_major)
            *row_major = 0;
        ((void (*)(int64_t, const char *, const char *, ...))xerbla)(position, name, "");
    } else {
        ((void (*)(const char *, int64_t *, size_t))xerbla)(name, &position, strlen(name));
    }
}

static int name_library(struct dl_phdr_info *info, size_t size, void *data) {
    const char *name = basename(info->dlpi_name);
    if (strstr(name, "blas") || strstr(name, "mkl"))
        ring_append_text(LIBRARY, 0, info->dlpi_name);
    return 0;
}

/* These may explain calls that were never seen. */
__attribute__((destructor)) static void name_loaded_libraries(void) { dl_iterate_phdr(name_library, NULL); }
