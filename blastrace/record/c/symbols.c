/* Recognizes the functions that an object defines, and points their symbols at stubs. */
#include "recorder.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_NAME = 64 };

/* The functions that start a program, and which of their arguments are its path and its environment. */
static const struct {
    const char *name;
    uint8_t path, environment;
} STARTERS[] = {{"execv", 0, NONE}, {"execvp", 0, NONE},   {"execve", 0, 2},
                {"execvpe", 0, 2},  {"posix_spawn", 1, 5}, {"posix_spawnp", 1, 5}};

char *(*program_getenv)(const char *);
_Static_assert(LENGTH(SPELLINGS) < 32, "an object has a bit for each");

static int compare_stem(const void *name, const void *stem) { return strcmp(name, ((const struct stem *)stem)->name); }

/* The name without a spelling's decoration, if it has that. */
static bool undecorated(const char *name, const struct spelling *spelling, char *stem) {
    size_t before = strlen(spelling->prefix), after = strlen(spelling->suffix), length = strlen(name);
    if (length <= before + after || length >= LONGEST_NAME || strncmp(name, spelling->prefix, before) != 0 ||
        strcmp(name + length - after, spelling->suffix) != 0)
        return false;
    for (size_t i = before; i < length - after; i++)
        *stem++ = spelling->only_mkl ? tolower(name[i]) : name[i];
    *stem = 0;
    return true;
}

static bool recognize_entry(const char *name, bool in_mkl, struct binding *found) {
    char stem[LONGEST_NAME] = "";
    for (const struct spelling *spelling = SPELLINGS; spelling < SPELLINGS + LENGTH(SPELLINGS); spelling++) {
        if ((spelling->only_mkl && !in_mkl) || !undecorated(name, spelling, stem))
            continue;
        const struct stem *known = spelling->cblas
                                       ? bsearch(stem, CBLAS_STEMS, LENGTH(CBLAS_STEMS), sizeof *known, compare_stem)
                                       : bsearch(stem, FORTRAN_STEMS, LENGTH(FORTRAN_STEMS), sizeof *known, compare_stem);
        if (known) {
            found->entry = &ENTRIES[known->entry];
            found->handler = found->entry->returns_float ? handle_float : handle_word;
            found->spelling = spelling;
            return true;
        }
    }
    return false;
}

/* A function that we cannot log, but whose use must be known. */
static bool recognize_tripwire(const char *name, bool in_mkl, struct binding *found) {
    char stem[LONGEST_NAME] = "";
    for (const struct spelling *spelling = SPELLINGS; spelling < SPELLINGS + LENGTH(SPELLINGS); spelling++) {
        if ((spelling->only_mkl && !in_mkl) || spelling->lapacke || !undecorated(name, spelling, stem))
            continue;
        for (const struct tripwire *wire = TRIPWIRES; wire < TRIPWIRES + LENGTH(TRIPWIRES); wire++) {
            if (fnmatch(wire->pattern, stem, 0) == 0) {
                found->handler = handle_tripwire;
                found->tripped = &control->tripped[wire->number];
                return true;
            }
        }
    }
    return false;
}

static bool recognize_in_libc(const char *name, struct binding *found) {
    if (strcmp(name, "dladdr") == 0 || strcmp(name, "dladdr1") == 0)
        found->handler = handle_dladdr;
    for (size_t i = 0; i < LENGTH(STARTERS); i++) {
        if (strcmp(name, STARTERS[i].name) == 0) {
            found->handler = handle_exec;
            found->path = STARTERS[i].path;
            found->environment = STARTERS[i].environment;
        }
    }
    return found->handler;
}

static int compare_symbol(const void *name, const void *function) {
    return strcmp(name, ((const struct device_function *)function)->symbol);
}

static const struct device_function *device_function_named(const char *name) {
    char start[LONGEST_NAME] = "";
    if (strncmp(name, "cublas", strlen("cublas")) != 0 && strncmp(name, "CLBlast", strlen("CLBlast")) != 0) {
        const char *end = *name == '_' ? strstr(name, END_OF_TEMPLATE) : NULL;
        if (!end || end - name >= LONGEST_NAME)
            return NULL;
        name = memcpy(start, name, end - name);
    }
    return bsearch(name, DEVICE_FUNCTIONS, LENGTH(DEVICE_FUNCTIONS), sizeof *DEVICE_FUNCTIONS, compare_symbol);
}

static bool recognize_on_device(const char *name, struct binding *found) {
    if ((found->device_function = device_function_named(name)))
        found->handler = handle_device;
    else if (strcmp(name, "cublasDestroy_v2") == 0)
        found->handler = handle_teardown;
    for (size_t i = 0; i < LENGTH(DEVICE_TRIPWIRES) && !found->handler; i++) {
        if (fnmatch(DEVICE_TRIPWIRES[i].pattern, name, FNM_EXTMATCH) == 0) {
            found->handler = handle_tripwire;
            found->tripped = &control->tripped[DEVICE_TRIPWIRES[i].number];
        }
    }
    return found->handler;
}

static bool recognize_in_opencl(const char *name, struct binding *found) {
    if (strcmp(name, "clCreateUserEvent") == 0)
        found->handler = handle_new_user_event;
    if (strcmp(name, "clSetUserEventStatus") == 0)
        found->handler = handle_set_user_event;
    return found->handler;
}

/* Its name, if the object defines the symbol as a function of C, of Fortran or of CLBlast. */
static const char *function_name(const struct object *object, const ElfW(Sym) *symbol) {
    int type = ELF64_ST_TYPE(symbol->st_info);
    if (symbol->st_shndx == SHN_UNDEF || (type != STT_FUNC && type != STT_GNU_IFUNC))
        return NULL;
    const char *name = object->strings + symbol->st_name;
    return *name != '_' || strncmp(name, "_ZN7clblast", strlen("_ZN7clblast")) == 0 ? name : NULL;
}

static void redirect(struct object *object, ElfW(Sym) *symbol, struct binding found) {
    struct binding *binding = new_binding();
    if (!binding) {
        ADD(control->lost, 1);
        return;
    }
    void *address = (void *)(object->map->l_addr + symbol->st_value);
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        found.resolver = address;
    else
        found.function = address;
    if (found.spelling)
        *(found.entry->lapack ? &object->lapack_spellings : &object->blas_spellings) |= 1 << (found.spelling - SPELLINGS);
    found.object = object;
    found.name = object->strings + symbol->st_name;
    *binding = found;
    symbol->st_value = (uintptr_t)stub_of(binding) - object->map->l_addr;
    symbol->st_info = ELF64_ST_INFO(ELF64_ST_BIND(symbol->st_info), STT_FUNC);
}

enum owner { OWNER_NOBODY, OWNER_LIBC, OWNER_OPENCL, OWNER_BLAS, OWNER_DEVICE_LIBRARY };

static enum owner owner_of(const struct object *object) {
    const char *file = basename(object->path);
    enum owner owner = OWNER_NOBODY;
    if (fnmatch("libc[.-]*", file, 0) == 0 || fnmatch("libdl[.-]*", file, 0) == 0)
        return OWNER_LIBC;
    for (const ElfW(Sym) *symbol = object->symbols; symbol < object->symbols + object->symbol_count; symbol++) {
        const char *name = function_name(object, symbol);
        if (name && recognize_entry(name, false, &(struct binding){0}))
            return OWNER_BLAS;
        if (name && device_function_named(name))
            return OWNER_DEVICE_LIBRARY;
        if (name && recognize_in_opencl(name, &(struct binding){0}))
            owner = OWNER_OPENCL;
    }
    return owner;
}

static bool recognize(const char *name, enum owner owner, bool in_mkl, bool is_indirect, struct binding *found) {
    switch (owner) {
    case OWNER_LIBC:
        return recognize_in_libc(name, found);
    case OWNER_OPENCL:
        return !is_indirect && recognize_in_opencl(name, found);
    case OWNER_DEVICE_LIBRARY:
        return !is_indirect && recognize_on_device(name, found);
    default:
        return recognize_entry(name, in_mkl, found) || (!is_indirect && recognize_tripwire(name, in_mkl, found));
    }
}

void redirect_all(struct object *object) {
    enum owner owner = owner_of(object);
    object->is_blas = owner == OWNER_BLAS;
    object->is_device_library = owner == OWNER_DEVICE_LIBRARY;
    if (owner == OWNER_NOBODY)
        return;
    if (!make_symbols_writable(object, true)) {
        ADD(control->lost, 1);
        return;
    }
    bool in_mkl = object->is_blas && defined_in(object, "MKL_Get_Version_String");
    for (ElfW(Sym) *symbol = object->symbols; symbol < object->symbols + object->symbol_count; symbol++) {
        const char *name = function_name(object, symbol);
        struct binding found = {0};
        if (name && recognize(name, owner, in_mkl, ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC, &found))
            redirect(object, symbol, found);
    }
    make_symbols_writable(object, false);
    for (size_t i = 0; i < LENGTH(GETTERS) && object->is_device_library; i++)
        object->getters[i] = defined_in(object, GETTERS[i]);
    if (owner == OWNER_LIBC && !program_getenv)
        program_getenv = defined_in(object, "getenv");
}
