/* Gives each place from which a function is called a number. The server is asked only the first time. */
#include "recorder.h"

#include <string.h>

enum { CACHE_SIZE = 1 << 16, MOST_TRIES = 16, SITE_BITS = 24 };

/* The high bits of a hash of all that makes the site, and its number. One word, so that reading takes no lock. */
static uint64_t cache[CACHE_SIZE];

static void put_text(const char *text) { put_in_message(NULL, (char *)text, strlen(text) + 1); }

static uint32_t ask_for_site(struct binding *binding, void *caller, bool is_inner, const struct python_line *python) {
    const struct object *object = object_at(caller), *library = binding->object;
    uint64_t offset = (uintptr_t)caller - (object ? object->map->l_addr : 0);
    bool looked_up = binding->looked_up && !is_inner;
    uint16_t number = library->is_device_library ? binding->device_function->number : binding->entry->number;
    struct site_question question = {number, looked_up, offset, python->line, python->length, python->via_package};
    struct reply reply = {0};
    if (!library->is_device_library)
        probe_once(binding);
    start_message(TOPIC_SITE, sizeof question + sizeof *python + 3 * PATH_MAX + library->facts_length);
    put_in_message(NULL, (char *)&question, sizeof question);
    put_in_message(NULL, (char *)python->file, python->length * sizeof *python->file);
    put_text(object ? object->path : "");
    put_text(binding->name);
    put_text("library");
    put_text(library->path);
    put_in_message(NULL, (char *)library->facts, library->facts_length);
    send_message();
    take_from_reply(NULL, (char *)&reply, sizeof reply);
    finish_message();
    return reply.value;
}

/* It is kept out of its caller, whose frame lasts through the call and should be small. */
__attribute__((noinline)) uint32_t site_of(struct binding *binding, void *caller, bool is_inner) {
    struct python_line python;
    find_python_line(&python);
    uint64_t parts[] = {(uintptr_t)binding, (uintptr_t)caller, is_inner, LOAD(objects_closed), python.line, python.via_package,
                        python.length ? checksum(python.file, python.length * sizeof *python.file) : 0};
    uint64_t hash = checksum(parts, sizeof parts), *place;
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        place = &cache[(hash + tries) % CACHE_SIZE];
        uint64_t known = LOAD(*place);
        if (!known)
            break;
        if (known >> SITE_BITS == hash >> SITE_BITS)
            return known % (1 << SITE_BITS);
    }
    uint32_t site = ask_for_site(binding, caller, is_inner, &python);
    if (site && site < 1 << SITE_BITS)
        STORE(*place, hash >> SITE_BITS << SITE_BITS | site);
    return site;
}
