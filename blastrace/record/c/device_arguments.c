/* Reads all that a call on a device was passed, without waiting for the device, and lists it for the server. */
#include "device.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

enum { LEAST_PAGE = 4096, MOST_MEMBERS = 1 << 24 };

/* A bad pointer is the library's to find. Asking the kernel is slow, so the last pages that were good are trusted. */
bool copy_from_program(void *to, const void *from, size_t size) {
    static PER_THREAD uintptr_t good_pages[8];
    uintptr_t page = (uintptr_t)from / LEAST_PAGE, *known = &good_pages[page % LENGTH(good_pages)];
    if (!page)
        return !size;
    if (*known != page || ((uintptr_t)from + size - 1) / LEAST_PAGE != page) {
        ssize_t copied = process_vm_readv(getpid(), &(struct iovec){to, size}, 1, &(struct iovec){(void *)from, size}, 1, 0);
        if (copied > 0)
            *known = page;
        if (copied >= 0 || errno == EFAULT) /* or else a sandbox forbids asking */
            return copied == (ssize_t)size;
    }
    memcpy(to, from, size);
    return true;
}

static void ask_library(const struct binding *binding, uint64_t *words) {
    const struct device_function *function = binding->device_function;
    for (int i = 0; i < function->query_count; i++) {
        const struct device_query *query = &DEVICE_QUERIES[function->first_query + i];
        void *getter = binding->object->getters[query->getter], *asked = (void *)words[query->word];
        uint64_t *answer = &words[function->word_count + i];
        size_t written;
        *answer = 0;
        if (getter && asked && query->attribute < 0)
            ((int (*)(void *, void *))getter)(asked, answer);
        else if (getter && asked)
            ((int (*)(void *, int, void *, size_t, size_t *))getter)(asked, query->attribute, answer, query->size, &written);
    }
}

static bool are_all_equal(const char *items, size_t size, size_t count) {
    return count < 2 || memcmp(items, items + size, (count - 1) * size) == 0;
}

/* We do not know a scalar's type, so we take as much as any could need, as far as that can be read. */
static void read_pointed(const struct device_function *function, struct device_record *record) {
    uint64_t members = function->batch_count == NONE ? 0 : record->words[function->batch_count];
    members = members > MOST_MEMBERS ? 0 : members;
    const struct pointed *end = function->pointed + function->pointed_count;
    for (const struct pointed *each = function->pointed; each < end; each++)
        record->pointed_size += each->size * (each->for_each_member ? members : 1);
    if (record->pointed_size > sizeof record->small_room && !(record->pointed = new_memory(record->pointed_size))) {
        record->pointed_size = 0;
        return;
    }
    char *cursor = record->pointed;
    for (const struct pointed *each = function->pointed; each < end; each++) {
        size_t count = each->for_each_member ? members : 1;
        copy_from_program(cursor, (void *)record->words[each->word], each->size * count);
        if (each->is_scalar && !are_all_equal(cursor, each->size, count))
            record->count = members;
        cursor += each->size * count;
    }
}

void read_device_arguments(const struct binding *binding, const struct registers *registers, struct device_record *record) {
    const struct device_function *function = binding->device_function;
    memcpy(record->words, registers->words, function->word_count * sizeof *record->words);
    memcpy(record->floats, registers->floats, sizeof record->floats);
    memset(record->small_room, 0, sizeof record->small_room);
    ask_library(binding, record->words);
    record->pointed = record->small_room;
    record->pointed_size = 0;
    record->count = 1;
    record->head.has_scalars = function->pointer_mode == NONE || !record->words[function->pointer_mode];
    if (record->head.has_scalars)
        read_pointed(function, record);
}

static void put_in_pieces(struct device_listing *piece, const void *start, size_t length) {
    for (const char *rest = start; length;) {
        if (piece->length == sizeof piece->data) {
            list((struct listing *)piece);
            piece->length = 0;
        }
        size_t part = least(length, sizeof piece->data - piece->length);
        memcpy(piece->data + piece->length, rest, part);
        piece->length += part;
        rest += part;
        length -= part;
    }
}

void list_device_record(const struct device_function *function, struct device_record *record) {
    struct device_listing piece = {DEVICE_EVENT_PIECE, record->head.head.number};
    put_in_pieces(&piece, &record->head, sizeof record->head);
    put_in_pieces(&piece, record->words, (function->word_count + function->query_count) * sizeof *record->words);
    put_in_pieces(&piece, record->floats, function->float_count * sizeof *record->floats);
    put_in_pieces(&piece, record->pointed, record->pointed_size);
    piece.event = DEVICE_EVENT_LAST_PIECE;
    list((struct listing *)&piece);
    if (record->pointed && record->pointed != record->small_room)
        munmap(record->pointed, record->pointed_size);
}
