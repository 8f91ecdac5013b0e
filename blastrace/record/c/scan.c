/* Looks for NaNs, infinities and subnormals. Whether one matters, as it does not on a unit diagonal, the server decides. */
#include "recorder.h"

struct scan {
    const struct type *type;
    bool subnormals, found;
};

/* In integers of each width, which the compiler turns into vector instructions. */
#define SCAN(width)                                                                                                    \
    static void scan_##width(struct scan *scan, const char *start, size_t length) {                                    \
        typedef uint##width##_t __attribute__((may_alias, aligned(1))) bits;                                           \
        bits exponent = scan->type->exponent, fraction = scan->subnormals ? (exponent & -exponent) - 1 : 0, found = 0; \
        for (size_t i = 0; i < length / sizeof(bits); i++) {                                                           \
            bits value = ((const bits *)start)[i], own_exponent = value & exponent;                                    \
            found |= (own_exponent == exponent) | (own_exponent == 0 ? value & fraction : 0);                          \
        }                                                                                                              \
        scan->found |= found != 0;                                                                                     \
    }
SCAN(16)
SCAN(32)
SCAN(64)

static void scan_run(void *context, char *start, size_t length) {
    struct scan *scan = context;
    if (scan->type->part_size == 8)
        scan_64(scan, start, length);
    else if (scan->type->part_size == 4)
        scan_32(scan, start, length);
    else
        scan_16(scan, start, length);
}

bool is_abnormal(const struct problem *problem, enum moment moment) {
    const struct entry *entry = &ENTRIES[problem->call.head.entry];
    struct scan scan = {.subnormals = control->scans_subnormals};
    for (int i = 0; i < entry->argument_count && moment == BEFORE; i++) {
        const struct argument *argument = &entry->arguments[i];
        scan.type = &TYPES[argument->type];
        if (argument->meaning == MEANING_SCALAR)
            scan_run(&scan, (char *)&problem->call.words[argument->word], scan.type->part_size * scan.type->parts);
    }
    for (int i = 0; i < entry->operand_count; i++) {
        const struct array *array = &entry->operands[i];
        scan.type = &TYPES[array->type];
        if (scan.type->exponent && (moment == BEFORE ? is_read(problem, array) : array->writes))
            each_run(problem, i, moment, scan_run, &scan);
    }
    return scan.found;
}
