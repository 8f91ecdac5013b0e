/* The elements of an operand that a call may touch, and nothing between them. This follows routines/layout.py. */
#include "recorder.h"

#include <string.h>

/* One member of a batch, by columns; a row-major matrix is taken as its transpose. Steps count elements. */
struct layout {
    int64_t rows, cols, start, row_stride, col_stride, col_growth, below, above;
};

static const struct entry *entry_of(const struct problem *problem) { return &ENTRIES[problem->call.head.entry]; }

static int64_t word(const struct problem *problem, uint8_t position, int64_t otherwise) {
    return position == NONE ? otherwise : (int64_t)problem->call.words[position];
}

static bool is_row_major(const struct problem *problem) { return word(problem, entry_of(problem)->layout, 'C') == 'R'; }

static int64_t element_size(const struct array *array) { return TYPES[array->type].part_size * TYPES[array->type].parts; }

static struct layout layout_of(const struct problem *problem, const struct array *array, enum moment moment) {
    const struct shape *shape = &array->shapes[moment];
    int64_t rows = size_at(problem, shape->rows), step = word(problem, array->step, 1);
    if (problem->empty && !array->returned)
        return (struct layout){0};
    if (problem->has_wide_operands && !TYPES[array->type].exponent) /* we keep their low halves */
        step = 2;
    if (shape->storage <= STORED_VECTOR) {
        rows = array->forward_only && step <= 0 ? 0 : rows;
        return (struct layout){rows, 1, .start = greatest((1 - rows) * step, 0), .row_stride = step, .below = rows};
    }
    int64_t cols = size_at(problem, shape->cols), below = size_at(problem, shape->below), above = size_at(problem, shape->above);
    struct layout layout = {rows, cols, .row_stride = 1, .col_stride = step, .below = below, .above = above};
    if (is_row_major(problem))
        layout = (struct layout){cols, rows, .row_stride = 1, .col_stride = step, .below = above, .above = below};
    if (shape->uplo != NONE) {
        bool upper = (word(problem, shape->uplo, 0) == 'U') != is_row_major(problem);
        *(upper ? &layout.below : &layout.above) = 0;
        if (shape->storage == STORED_PACKED) {
            layout.col_stride = upper ? 1 : rows - 1;
            layout.col_growth = upper ? 1 : -1;
        }
    }
    if (shape->storage == STORED_BAND) {
        layout.start = size_at(problem, shape->headroom) + layout.above;
        layout.col_stride = step - 1;
    }
    return layout;
}

static int64_t position(const struct layout *layout, int64_t row, int64_t col) {
    return layout->start + row * layout->row_stride + col * layout->col_stride + layout->col_growth * (col * (col - 1) / 2);
}

/* The elements in a corner triangle with this side, cut off at `width`. */
static int64_t corner(int64_t side, int64_t width) {
    side = greatest(side, 0);
    int64_t cut = greatest(side - width, 0);
    return (side * (side + 1) - cut * (cut + 1)) / 2;
}

static int64_t stored(const struct layout *layout) {
    int64_t rows = layout->rows, cols = layout->cols;
    return rows * cols - corner(rows - 1 - layout->below, cols) - corner(cols - 1 - layout->above, rows);
}

static int64_t extent(const struct layout *layout) {
    if (!layout->rows || !layout->cols)
        return 0;
    int64_t last_col = least(layout->cols - 1, layout->rows - 1 + layout->above);
    int64_t last_row = least(layout->rows - 1, last_col + layout->below);
    return greatest(position(layout, 0, 0), position(layout, last_row, last_col)) + 1;
}

static int64_t members(const struct problem *problem) { return word(problem, entry_of(problem)->batch_count, 1); }

static int64_t least_leading(const struct problem *problem, const struct shape *shape) {
    if (shape->storage == STORED_DENSE)
        return size_at(problem, is_row_major(problem) ? shape->cols : shape->rows);
    int64_t above = shape->uplo == NONE ? size_at(problem, shape->above) : 0;
    return size_at(problem, shape->headroom) + above + 1 + size_at(problem, shape->below);
}

static bool fits(const struct problem *problem, const struct array *array, enum moment moment) {
    const struct shape *shape = &array->shapes[moment];
    bool has_leading = shape->storage == STORED_DENSE || shape->storage == STORED_BAND;
    return !has_leading || word(problem, array->step, 0) >= greatest(least_leading(problem, shape), 1);
}

bool leading_dimensions_fit(const struct problem *problem) {
    const struct entry *entry = entry_of(problem);
    for (const struct array *array = entry->operands; array < entry->operands + entry->operand_count; array++)
        if (!fits(problem, array, BEFORE) || (entry->lapack && !fits(problem, array, AFTER)))
            return false;
    return true;
}

static int64_t length_in_bytes(const struct problem *problem, const struct array *array) {
    struct layout layout = layout_of(problem, array, BEFORE);
    int64_t one = extent(&layout), later = greatest((members(problem) - 1) * word(problem, array->stride, 0), 0);
    return one ? (one + later) * element_size(array) : 0;
}

/* Puts addresses in the words that say only which operands overlap and how, so that repeated calls are equal. */
void hide_addresses(struct problem *problem) {
    const struct entry *entry = entry_of(problem);
    int count = entry->operand_count ? entry->operand_count - entry->operands[entry->operand_count - 1].returned : 0;
    uint64_t starts[MOST_OPERANDS], lengths[MOST_OPERANDS] = {0}, lowest = UINT64_MAX;
    bool overlaps[MOST_OPERANDS] = {0};
    for (int i = 0; i < count; i++) {
        const struct array *array = &entry->operands[i];
        starts[i] = (uint64_t)problem->addresses[i];
        lengths[i] = problem->valid && array->has_known_length ? length_in_bytes(problem, array) : 0;
        for (int j = 0; j < i; j++) {
            uint64_t distance = starts[i] - starts[j];
            bool meet = !problem->valid || !distance || distance < lengths[j] || -distance < lengths[i];
            if (meet && (!entry->lapack || (lengths[i] && lengths[j]))) /* any address will do for an unused one */
                overlaps[i] = overlaps[j] = true;
        }
    }
    for (int i = 0; i < count; i++)
        lowest = overlaps[i] && starts[i] < lowest ? starts[i] : lowest;
    for (int i = 0; i < count; i++)
        problem->call.words[entry->operands[i].address] = overlaps[i] ? starts[i] - lowest : (i + UINT64_C(1)) << 56;
}

bool is_read(const struct problem *problem, const struct array *array) {
    return array->reads && (array->factor == NONE || !is_zero(&problem->call.words[array->factor], &TYPES[array->factor_type]));
}

/* The earlier contents of a BLAS output are kept too. An input that a zero scalar leaves unread need not even exist. */
int64_t kept_size(const struct problem *problem, int operand, enum moment moment) {
    const struct array *array = &entry_of(problem)->operands[operand];
    bool is_blas_output = array->writes && !array->returned && !entry_of(problem)->lapack;
    bool kept = moment == AFTER ? array->writes : is_blas_output || is_read(problem, array);
    if (!kept || !problem->valid)
        return -1;
    struct layout layout = layout_of(problem, array, moment);
    return members(problem) * stored(&layout) * element_size(array);
}

static void each_run_of_member(const struct layout *layout, char *base, int64_t size, visit_run *visit, void *context) {
    int64_t count = stored(layout);
    if (layout->row_stride != 1 && layout->rows > 1) {
        for (int64_t row = 0; row < layout->rows; row++)
            visit(context, base + position(layout, row, 0) * size, size);
    } else if (extent(layout) - layout->start == count) {
        visit(context, base + layout->start * size, count * size);
    } else {
        for (int64_t col = 0; col < least(layout->cols, layout->rows + layout->above); col++) {
            int64_t top = greatest(col - layout->above, 0), bottom = least(col + layout->below + 1, layout->rows);
            visit(context, base + position(layout, top, col) * size, (bottom - top) * size);
        }
    }
}

/* Cuts the layout down to the eigenvalues or vectors that were found: there may be no room for more. */
static void keep_found(const struct problem *problem, const struct array *array, struct layout *layout) {
    int32_t info = *(int32_t *)problem->addresses[entry_of(problem)->operand_count - 1];
    int32_t found = info ? 0 : *(int32_t *)problem->addresses[array->counted_by];
    int64_t *count = array->shapes[AFTER].storage == STORED_CELLS ? &layout->rows : &layout->cols;
    *count = least(*count, greatest(found, 0));
}

static void visit_zeros(int64_t length, visit_run *visit, void *context) {
    static char zeros[4096];
    for (; length > 0; length -= sizeof zeros)
        visit(context, zeros, least(length, sizeof zeros));
}

void each_run(const struct problem *problem, int operand, enum moment moment, visit_run *visit, void *context) {
    const struct array *array = &entry_of(problem)->operands[operand];
    struct layout layout = layout_of(problem, array, moment);
    int64_t unfound = 0;
    if (array->counted_by != NONE) {
        unfound = stored(&layout);
        keep_found(problem, array, &layout);
        unfound -= stored(&layout);
    }
    char *address = problem->addresses[operand];
    int64_t size = element_size(array), stride = word(problem, array->stride, 0) * size;
    for (int64_t member = 0; member < members(problem) && layout.rows && layout.cols; member++) {
        char *base = entry_of(problem)->grouped ? ((char **)address)[member] : address + member * stride;
        each_run_of_member(&layout, base, size, visit, context);
    }
    visit_zeros(unfound * size, visit, context);
}

struct operands_head head_of(const struct problem *problem, uint64_t nanoseconds) {
    struct operands_head head = {problem->call.head.number, nanoseconds};
    for (int i = 0; i < entry_of(problem)->operand_count && problem->valid && !problem->empty; i++) {
        const struct array *array = &entry_of(problem)->operands[i];
        char *address = problem->addresses[i];
        if (entry_of(problem)->grouped && (array->writes || is_read(problem, array)))
            address = *(char **)address;
        head.alignments |= (uint64_t)(uint8_t)(uintptr_t)address << 8 * i;
    }
    return head;
}

void copy_run(void *cursor, char *start, size_t length) { *(char **)cursor = mempcpy(*(char **)cursor, start, length); }

/* As OperandsHead describes them. An operand that has a position already lies there. */
void put_operands(const struct problem *problem, enum moment moment, const uint64_t *positions, visit_run *put,
                  void *context) {
    for (int i = 0; i < entry_of(problem)->operand_count; i++) {
        int64_t size = kept_size(problem, i, moment);
        int64_t tag = size < 0 ? 0 : positions && positions[i] ? (int64_t)positions[i] : ~size;
        put(context, (char *)&tag, sizeof tag);
        if (tag < 0) {
            each_run(problem, i, moment, put, context);
            put(context, (char *)&(uint64_t){0}, -size & 7);
        }
    }
}

size_t put_size(const struct problem *problem, enum moment moment, const uint64_t *positions) {
    size_t total = 0;
    for (int i = 0; i < entry_of(problem)->operand_count; i++) {
        int64_t size = positions && positions[i] ? 0 : greatest(kept_size(problem, i, moment), 0);
        total += sizeof(int64_t) + size + (-size & 7);
    }
    return total;
}
