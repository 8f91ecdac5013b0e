/* Puts the questions of interfaces/probes.py to a library, when it is first called. */
#include "recorder.h"

#include <stdio.h>
#include <string.h>

enum { FACTS_SIZE = 8192, LONGEST_FACT = 1000 };

static bool has_quirk(const struct probe *probe, struct binding *binding) {
    char name[64] = "";
    snprintf(name, sizeof name, "%s%s%s", binding->entry->cblas ? "" : binding->spelling->prefix, probe->routine,
             binding->entry->cblas ? "_" : binding->spelling->suffix);
    void *function = *probe->routine ? defined_in_or_below(binding->object, name) : real_function(binding);
    if (!function)
        return false;
    int64_t given[LENGTH(probe->arguments)][2] = {{0}};
    for (size_t i = 0; i < LENGTH(given); i++)
        given[i][0] = probe->arguments[i];
#define ASK(type) ((type(*)(void *, void *, void *, void *, void *, void *))function)( \
        given[0], given[1], given[2], given[3], given[4], given[5])
    if (probe->answer == ANSWER_DOUBLE) {
        double returned = ASK(double);
        return memcmp(&returned, &probe->sign, sizeof returned) == 0; /* comparing a stray NaN would raise a flag */
    }
    int returned = ASK(int);
    return (probe->answer == ANSWER_INTEGER ? returned : given[0][0]) == (int64_t)probe->sign;
}

static const char *answer_to(const struct query *query, const struct object *library, char *text) {
    intptr_t (*function)(void *, int) = defined_in_or_below(library, query->function);
    int (*argument)(void) = function && *query->argument_from ? defined_in_or_below(library, query->argument_from) : NULL;
    if (!function || (*query->argument_from && !argument))
        return NULL;
    intptr_t returned = function(argument ? (void *)(intptr_t)argument() : text, TEXT_BYTES - 1);
    switch (query->answer) {
    case ANSWER_INTEGER:
        snprintf(text, TEXT_BYTES, "%d", (int)returned);
        return text;
    case ANSWER_TEXT:
        return (const char *)returned;
    case ANSWER_MKL_PROCESSOR:
        return *(const char **)(text + MKL_PROCESSOR_OFFSET);
    default:
        return text;
    }
}

void add_fact(struct object *library, const char *name, const char *value) {
    if (!library->facts)
        library->facts = new_memory(FACTS_SIZE);
    char *end = (char *)library->facts + library->facts_length;
    if (value && library->facts && library->facts_length + 2 * LONGEST_FACT < FACTS_SIZE)
        library->facts_length += sprintf(end, "%s%c%.*s", name, 0, LONGEST_FACT, value) + 1;
}

static void find_facts(struct object *library) {
    for (size_t i = 0; i < LENGTH(QUERIES); i++) {
        _Alignas(8) char text[TEXT_BYTES] = "";
        add_fact(library, QUERIES[i].fact, answer_to(&QUERIES[i], library, text));
    }
    const struct object *blas = blas_under(library);
    add_fact(library, "blas", blas && blas != library ? blas->path : NULL);
    for (size_t i = 0; i < LENGTH(VARIABLES); i++)
        add_fact(library, VARIABLES[i], program_getenv(VARIABLES[i]));
}

static void probe(struct binding *binding) {
    const struct entry *entry = binding->entry;
    struct object *library = binding->object;
    if (!library->probed_width) {
        library->probed_width = !binding->spelling->wide;
        library->wide = library->probed_width && has_quirk(PROBE_WIDE, binding);
    }
    binding->wide = binding->spelling->wide || library->wide;
    if (entry->returns && !entry->cblas) {
        const struct type *result = &TYPES[entry->operands[entry->operand_count - 1].type];
        binding->result_first = result->parts == 2 && has_quirk(PROBE_RESULT_FIRST, binding);
        binding->double_result = result->parts == 1 && result->part_size == 4 && has_quirk(PROBE_DOUBLE_RESULTS, binding);
    }
    if (!library->facts && control->asks_libraries)
        find_facts(library);
    STORE(binding->probed, true);
}

bool begin_facts(struct object *library) {
    if (LOAD(library->has_facts))
        return false;
    lock(control->probe_lock);
    if (library->has_facts)
        unlock(control->probe_lock);
    return !library->has_facts;
}

void end_facts(struct object *library) {
    STORE(library->has_facts, true);
    unlock(control->probe_lock);
}

/* The lock is a shared one, since a private one might be held for good in a forked child. */
void probe_once(struct binding *binding) {
    if (LOAD(binding->probed))
        return;
    lock(control->probe_lock);
    if (!binding->probed)
        probe(binding);
    unlock(control->probe_lock);
}
