/* Works out the sizes that follow from a call's arguments, as routines/sizes.py does. */
#include "recorder.h"

static bool is_among(uint64_t letter, uint32_t letters) { return letter - 'A' < 32 && letters >> (letter - 'A') & 1; }

int64_t size_at(const struct problem *problem, uint16_t place) {
    const struct size *size = &SIZES[place];
    const uint64_t *words = problem->call.words;
    switch (size->operation) {
    case OPERATION_WORD:
        return greatest(words[size->word], 0);
    case OPERATION_CHOICE:
        return size_at(problem, is_among(words[size->word], size->letters) ? size->then : size->otherwise);
    case OPERATION_IF_LESS:
        return size_at(problem, size_at(problem, size->left) < size_at(problem, size->right) ? size->then : size->otherwise);
    case OPERATION_SUM:
        return greatest(size_at(problem, size->left) + size->sign * size_at(problem, size->right), 0);
    default:
        return size->constant;
    }
}
