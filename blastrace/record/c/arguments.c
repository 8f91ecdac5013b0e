/* Reads a call's arguments, however they are passed, into words that are the same for every convention.
 *
 * Scalars are only ever handled as bits, so that the program's floating-point flags stay as they are.
 */
#include "recorder.h"

#include <string.h>

static const uint64_t NOTHING[2];

struct reader {
    const struct binding *binding;
    uint64_t *word;
    double *number;
};

static struct reader reader_of(const struct binding *binding, struct registers *registers) {
    return (struct reader){binding, registers->words + binding->result_first, registers->floats};
}

/* Where the next argument's value lies. */
static char *next(struct reader *reader, const struct argument *argument) {
    if (argument->passing == PASSING_FLOAT)
        return (char *)reader->number++;
    uint64_t *word = reader->word++;
    return argument->passing == PASSING_WORD ? (char *)word : (char *)*word;
}

static size_t size_of(const struct binding *binding, const struct argument *argument) {
    switch (argument->meaning) {
    case MEANING_FLAG:
        return binding->entry->cblas ? sizeof(int) : 1;
    case MEANING_SCALAR:
        return argument->widened ? 2 : TYPES[argument->type].part_size * TYPES[argument->type].parts;
    default:
        return binding->wide ? 8 : 4;
    }
}

static int64_t integer_at(const char *value, size_t size) {
    return size == 8 ? *(const int64_t *)value : *(const int32_t *)value;
}

static uint64_t letter_of(const struct argument *argument, const char *value, bool is_enum) {
    if (!is_enum)
        return 'a' <= *value && *value <= 'z' ? *value - 'a' + 'A' : (uint8_t)*value;
    uint32_t code = *(const uint32_t *)value, index = code - argument->first_enum;
    return index < strlen(argument->enum_letters) ? (uint64_t)argument->enum_letters[index] : INVALID_ENUM + (uint64_t)code;
}

static void read_value(const struct binding *binding, const struct argument *argument, const char *value,
                       struct problem *problem) {
    uint64_t *word = &problem->call.words[argument->word];
    size_t size = size_of(binding, argument);
    if (argument->meaning == MEANING_FLAG) {
        *word = letter_of(argument, value, binding->entry->cblas);
        problem->valid &= 0 < *word && *word < INVALID_ENUM && strchr(argument->letters, *word);
    } else if (argument->meaning == MEANING_SCALAR) {
        memcpy(word, value, size);
        *word <<= argument->widened ? 16 : 0;
    } else {
        int64_t integer = *word = integer_at(value, size);
        problem->valid &= !(argument->not_negative && integer < 0) && !(argument->not_zero && integer == 0);
        problem->empty |= argument->empties && integer <= 0;
    }
}

int64_t count_problems(const struct binding *binding, struct registers *registers) {
    struct reader reader = reader_of(binding, registers);
    for (const struct argument *argument = binding->entry->arguments; binding->entry->grouped; argument++) {
        const char *value = next(&reader, argument);
        if (argument->meaning == MEANING_GROUP_COUNT)
            return greatest(integer_at(value, size_of(binding, argument)), 0);
    }
    return 1;
}

/* LAPACK asks for the length of a workspace with a call that computes nothing. */
bool is_workspace_query(const struct entry *entry, const struct registers *registers) {
    for (int i = 0; i < entry->query_place_count; i++) {
        const int32_t *length = (const int32_t *)registers->words[entry->query_places[i]];
        if (length && (*length == -1 || *length == -2))
            return true;
    }
    return false;
}

/* These depend on other arguments, so all must have been read. */
static void apply_limits(const struct binding *binding, struct problem *problem) {
    const struct entry *entry = binding->entry;
    for (const struct argument *argument = entry->arguments; argument < entry->arguments + entry->argument_count;
         argument++) {
        if (argument->meaning != MEANING_INTEGER && argument->meaning != MEANING_SCALAR)
            continue;
        int64_t *word = (int64_t *)&problem->call.words[argument->word];
        if (!size_at(problem, argument->used))
            *word = 0;
        else if (argument->meaning == MEANING_INTEGER)
            problem->valid &= size_at(problem, argument->lowest) <= *word && *word <= size_at(problem, argument->highest);
    }
}

void describe(const struct binding *binding, struct registers *registers, struct problem *problems, int64_t count) {
    const struct entry *entry = binding->entry;
    int64_t earlier_members = 0;
    for (int64_t group = 0; group < count; group++) {
        struct problem *problem = &problems[group];
        struct reader reader = reader_of(binding, registers);
        *problem = (struct problem){.call.head.entry = entry->number, .valid = true};
        problem->has_wide_operands = entry->lapack && binding->wide;
        if (entry->returns)
            problem->addresses[entry->operand_count - 1] =
                binding->result_first ? (char *)registers->words[0] : (char *)problem->result;
        for (const struct argument *argument = entry->arguments; argument < entry->arguments + entry->argument_count;
             argument++) {
            char *value = next(&reader, argument);
            bool is_array = argument->passing == PASSING_ARRAY;
            if (argument->meaning == MEANING_ADDRESS)
                problem->addresses[argument->operand] = is_array ? value + earlier_members * sizeof(void *) : value;
            else if (argument->meaning < MEANING_ADDRESS) /* a library may never look at a null one */
                read_value(binding, argument, value ? value + is_array * group * size_of(binding, argument) : (char *)NOTHING,
                           problem);
        }
        if (entry->lapack)
            apply_limits(binding, problem);
        problem->valid = problem->valid && leading_dimensions_fit(problem);
        hide_addresses(problem);
        if (entry->grouped)
            earlier_members += greatest(problem->call.words[entry->batch_count], 0);
    }
}

static const struct type *result_type(const struct entry *entry) {
    return &TYPES[entry->operands[entry->operand_count - 1].type];
}

/* x86-64 returns both parts of a complex float in one register. */
static bool has_a_register_for_each_part(const struct type *type) {
#ifdef __x86_64__
    return type->part_size == 8;
#else
    return true;
#endif
}

void keep_result(const struct binding *binding, const struct registers *registers, struct problem *problem) {
    const struct type *type = result_type(binding->entry);
    char *result = (char *)problem->result;
    if (!type->exponent) {
        problem->result[0] = integer_at((const char *)&registers->returned_word, binding->wide ? 8 : 4);
    } else if (binding->double_result) {
        memcpy(result, &(float){registers->returned_floats[0]}, sizeof(float));
    } else {
        memcpy(result, registers->returned_floats, sizeof registers->returned_floats);
        if (has_a_register_for_each_part(type))
            memcpy(result + type->part_size, &registers->returned_floats[1], type->part_size);
    }
}

void give_result(const struct binding *binding, struct registers *registers, const struct problem *problem) {
    const struct type *type = result_type(binding->entry);
    const char *result = (const char *)problem->result;
    registers->returned_word = problem->result[0];
    memcpy(registers->returned_floats, result, sizeof registers->returned_floats);
    if (has_a_register_for_each_part(type))
        memcpy(&registers->returned_floats[1], result + type->part_size, type->part_size);
    if (binding->double_result) {
        float single;
        memcpy(&single, result, sizeof single);
        registers->returned_floats[0] = single;
    }
}

static uint64_t part_of(const uint64_t *words, const struct type *type, int part) {
    uint64_t bits = 0;
    if (part < type->parts)
        memcpy(&bits, (const char *)words + part * type->part_size, type->part_size);
    return bits;
}

static uint64_t magnitude(uint64_t bits, const struct type *type) {
    return bits & ~(UINT64_C(1) << (8 * type->part_size - 1));
}

bool is_zero(const uint64_t *words, const struct type *type) {
    return !magnitude(part_of(words, type, 0), type) && !magnitude(part_of(words, type, 1), type);
}

/* Keeps what a profile keeps: no addresses, and of a scalar only whether it is 0, 1, -1 or anything else, which is 2. */
void abbreviate(struct passed_call *call) {
    const struct entry *entry = &ENTRIES[call->head.entry];
    for (const struct argument *argument = entry->arguments; argument < entry->arguments + entry->argument_count;
         argument++) {
        uint64_t *words = &call->words[argument->word];
        const struct type *type = &TYPES[argument->type];
        if (argument->meaning == MEANING_ADDRESS && argument->word != NONE)
            *words = 0;
        if (argument->meaning != MEANING_SCALAR)
            continue;
        uint64_t real = part_of(words, type, 0), two = type->one + (type->exponent & -type->exponent);
        bool is_unit = magnitude(real, type) == type->one && !magnitude(part_of(words, type, 1), type);
        uint64_t class = is_zero(words, type) ? 0 : is_unit ? real : two;
        memset(words, 0, type->part_size * type->parts);
        *words = class;
    }
}
