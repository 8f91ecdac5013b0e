/* What we know of each loaded object. Reading the list takes no lock, since a caller may hold the loader's. */
#include "recorder.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { INFO_PROGRAM_HEADERS = 11 }; /* RTLD_DI_PHDR, from glibc 2.36 on */

static struct object *objects;

/* Our namespace's malloc is not told of the program's forks, so it might be locked for good. */
void *new_memory(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static int program_headers(struct link_map *map, const ElfW(Phdr) **headers) {
    int count = dlinfo(map, INFO_PROGRAM_HEADERS, headers);
    Dl_info info;
    if (count > 0 || !dladdr(map->l_ld, &info))
        return count;
    const ElfW(Ehdr) *file = info.dli_fbase;
    *headers = (const void *)((const char *)file + file->e_phoff);
    return file->e_phoff < 4096 ? file->e_phnum : 0;
}

/* The loader has relocated most of these, but not on every processor. */
static void *dynamic_address(const struct link_map *map, int tag) {
    for (const ElfW(Dyn) *item = map->l_ld; item && item->d_tag != DT_NULL; item++)
        if (item->d_tag == tag)
            return (void *)(item->d_un.d_ptr < map->l_addr ? item->d_un.d_ptr + map->l_addr : item->d_un.d_ptr);
    return NULL;
}

/* Only the hash tables tell how many symbols there are. */
static size_t count_symbols(const struct link_map *map) {
    const uint32_t *table = dynamic_address(map, DT_HASH);
    if (table)
        return table[1];
    if (!(table = dynamic_address(map, DT_GNU_HASH)))
        return 0;
    uint32_t bucket_count = table[0], first_hashed = table[1], last = 0;
    const uint32_t *buckets = table + 4 + 2 * table[2], *chains = buckets + bucket_count;
    for (uint32_t i = 0; i < bucket_count; i++)
        last = greatest(last, buckets[i]);
    while (last && !(chains[last - first_hashed] & 1))
        last++;
    return last ? last + 1 : 0;
}

/* A BLAS is never reused: threads may still call it after the loader has closed everything at exit. */
static struct object *unused_object(void) {
    for (struct object *object = objects; object; object = object->next)
        if (!object->open && !object->is_blas && !object->is_device_library)
            return object;
    struct object *object = new_memory(sizeof *object);
    if (object) {
        object->next = objects;
        STORE(objects, object);
    }
    return object;
}

struct object *open_object(struct link_map *map) {
    struct object *object = unused_object();
    if (!object)
        return NULL;
    static uint64_t objects_opened;
    const ElfW(Phdr) *headers;
    object->map = map;
    object->order = objects_opened++;
    object->start = UINTPTR_MAX;
    object->end = 0;
    for (int i = program_headers(map, &headers) - 1; i >= 0; i--) {
        if (headers[i].p_type == PT_LOAD) { /* they are in rising order */
            object->start = map->l_addr + headers[i].p_vaddr;
            object->end = greatest(object->end, object->start + headers[i].p_memsz);
        }
    }
    object->symbols = dynamic_address(map, DT_SYMTAB);
    object->strings = dynamic_address(map, DT_STRTAB);
    object->symbol_count = count_symbols(map);
    if (!realpath(*map->l_name ? map->l_name : "/proc/self/exe", object->path))
        *stpncpy(object->path, map->l_name, PATH_MAX - 1) = 0;
    STORE(object->open, true);
    return object;
}

bool holds(const struct object *object, const void *address) {
    return object->start <= (uintptr_t)address && (uintptr_t)address < object->end;
}

struct object *object_at(const void *address) {
    for (struct object *object = LOAD(objects); object; object = object->next)
        if (LOAD(object->open) && holds(object, address))
            return object;
    return NULL;
}

/* The object's own function or variable, and not our stub. */
void *defined_in(const struct object *object, const char *name) {
    for (const ElfW(Sym) *symbol = object->symbols; symbol < object->symbols + object->symbol_count; symbol++) {
        const char *found = object->strings + symbol->st_name;
        if (symbol->st_shndx != SHN_UNDEF && *found == *name && strcmp(found, name) == 0) {
            void *address = (void *)(object->map->l_addr + symbol->st_value);
            return binding_of(address) ? binding_of(address)->function : address;
        }
    }
    return NULL;
}

static bool needs(const struct object *object, const struct object *other) {
    for (const ElfW(Dyn) *item = object->map->l_ld; item->d_tag != DT_NULL; item++)
        if (item->d_tag == DT_NEEDED && strcmp(object->strings + item->d_un.d_val, basename(other->map->l_name)) == 0)
            return true;
    return false;
}

/* Debian's libblas.so.3 may be a thin layer over the library that does the work. */
void *defined_in_or_below(const struct object *object, const char *name) {
    void *found = defined_in(object, name);
    for (struct object *other = LOAD(objects); other && !found; other = other->next)
        if (LOAD(other->open) && other->is_blas && needs(object, other))
            found = defined_in(other, name);
    return found;
}

/* The first that the loader would search for the BLAS routines that a LAPACK calls. */
const struct object *blas_under(const struct object *lapack) {
    const struct object *first = NULL;
    for (const struct object *other = LOAD(objects); other; other = other->next) {
        bool is_blas = LOAD(other->open) && other->blas_spellings & lapack->lapack_spellings;
        if (is_blas && (other->is_global || other == lapack || needs(lapack, other)) && (!first || other->order < first->order))
            first = other;
    }
    return first;
}

bool make_symbols_writable(const struct object *object, bool writable) {
    uintptr_t start = (uintptr_t)object->symbols, end = (uintptr_t)(object->symbols + object->symbol_count);
    const ElfW(Phdr) *headers;
    for (int i = program_headers(object->map, &headers) - 1; i >= 0; i--) {
        const ElfW(Phdr) *segment = &headers[i];
        if (segment->p_type == PT_LOAD && start - (object->map->l_addr + segment->p_vaddr) < segment->p_memsz) {
            int protection = PROT_READ | (writable || segment->p_flags & PF_W ? PROT_WRITE : 0);
            protection |= segment->p_flags & PF_X ? PROT_EXEC : 0;
            start -= start % getpagesize();
            return mprotect((void *)start, end - start, protection) == 0;
        }
    }
    return false;
}
