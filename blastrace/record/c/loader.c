/* What the dynamic loader calls. Each object's symbols are redirected before anything can bind to them. */
#include "recorder.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

uint64_t objects_closed;
static struct link_map *program;
static bool has_started;

/* As the program or this library would find it. */
void *find_for_program(const struct object *object, const char *name) {
    void *found = dlsym(program, name);
    Lmid_t namespace;
    if (found || dlinfo(object->map, RTLD_DI_LMID, &namespace))
        return found;
    /* A library that came in as another's dependency has no scope for dlsym until it is opened itself. */
    void *handle = dlmopen(namespace, object->map->l_name, RTLD_LAZY | RTLD_NOLOAD);
    if (handle) {
        found = dlsym(handle, name);
        dlclose(handle);
    }
    return found;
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
    if (fnmatch("libcuda.so*", basename(object->path), 0) == 0)
        find_cuda_driver(object);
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
