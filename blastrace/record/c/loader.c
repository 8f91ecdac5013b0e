/* What the dynamic loader calls. Each object's symbols are redirected before anything can bind to them. */
#include "recorder.h"

#include <ctype.h>
#include <dlfcn.h>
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
uint64_t objects_closed;
static struct link_map *program;
static bool has_started;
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

/* Its name, if the symbol is a C or Fortran function that the object defines. */
static const char *function_name(const struct object *object, const ElfW(Sym) *symbol) {
    int type = ELF64_ST_TYPE(symbol->st_info);
    if (symbol->st_shndx == SHN_UNDEF || (type != STT_FUNC && type != STT_GNU_IFUNC))
        return NULL;
    const char *name = object->strings + symbol->st_name;
    return *name == '_' ? NULL : name;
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
    if (found.entry)
        *(found.entry->lapack ? &object->lapack_spellings : &object->blas_spellings) |= 1 << (found.spelling - SPELLINGS);
    found.object = object;
    found.name = object->strings + symbol->st_name;
    *binding = found;
    symbol->st_value = (uintptr_t)stub_of(binding) - object->map->l_addr;
    symbol->st_info = ELF64_ST_INFO(ELF64_ST_BIND(symbol->st_info), STT_FUNC);
}

static void redirect_all(struct object *object) {
    ElfW(Sym) *end = object->symbols + object->symbol_count;
    const char *file = basename(object->path);
    bool is_libc = fnmatch("libc[.-]*", file, 0) == 0 || fnmatch("libdl[.-]*", file, 0) == 0;
    for (ElfW(Sym) *symbol = object->symbols; symbol < end && !object->is_blas && !is_libc; symbol++) {
        const char *name = function_name(object, symbol);
        object->is_blas = name && recognize_entry(name, false, &(struct binding){0});
    }
    if (!is_libc && !object->is_blas)
        return;
    if (!make_symbols_writable(object, true)) {
        ADD(control->lost, 1);
        return;
    }
    bool in_mkl = !is_libc && defined_in(object, "MKL_Get_Version_String");
    for (ElfW(Sym) *symbol = object->symbols; symbol < end; symbol++) {
        const char *name = function_name(object, symbol);
        struct binding found = {0};
        if (!name)
            continue;
        if (is_libc ? recognize_in_libc(name, &found) : recognize_entry(name, in_mkl, &found))
            redirect(object, symbol, found);
        else if (!is_libc && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && recognize_tripwire(name, in_mkl, &found))
            redirect(object, symbol, found);
    }
    make_symbols_writable(object, false);
    if (is_libc && !program_getenv)
        program_getenv = defined_in(object, "getenv");
}

/* As the program or this library would find it. */
void *find_for_program(const struct object *object, const char *name) {
    void *found = dlsym(program, name);
    return found ? found : dlsym(object->map, name);
}

EXPORT unsigned la_version(unsigned version) {
    const char *directory = getenv(RUN_VARIABLE);
    if (!directory || !blastrace_attach(directory))
        return 0;
    map_capture();
    return least(version, LAV_CURRENT);
}

EXPORT unsigned la_objopen(struct link_map *map, Lmid_t namespace, uintptr_t *cookie) {
    struct object *object = open_object(map);
    *cookie = (uintptr_t)object;
    if (!object) {
        ADD(control->lost, 1);
        return 0;
    }
    if (!program)
        program = map;
    object->is_global = !has_started;
    if (!defined_in(object, "lbt_forward")) /* libblastrampoline only jumps on, to stubs that it has looked up */
        redirect_all(object);
    find_python(object);
    tell_path(TOPIC_OBJECT, object->path);
    return object->is_blas ? LA_FLG_BINDTO : 0;
}

EXPORT void la_preinit(uintptr_t *cookie) { has_started = true; }

EXPORT unsigned la_objclose(uintptr_t *cookie) {
    if (*cookie) {
        forget_python((struct object *)*cookie);
        STORE(((struct object *)*cookie)->open, false);
        ADD(objects_closed, 1);
    }
    return 0;
}

EXPORT uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned index, uintptr_t *user, uintptr_t *definer, unsigned *flags,
                              const char *name) {
    struct binding *binding = binding_of((void *)symbol->st_value);
    if (binding && *flags & LA_SYMB_DLSYM)
        binding->looked_up = true;
    return symbol->st_value;
}
