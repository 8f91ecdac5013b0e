// The reductions that find an element: iamax and iamin. See reduce.cl.
//
// Each element gets an integer rank, from the bits of |re| + |im|. The first of the highest rank wins.

enum { LARGEST, SMALLEST };

typedef struct {
  long rank, index;  // the index counts from 1
} Summary;

static inline Summary nothing_seen(void) {
  Summary summary = {-1, 0};
  return summary;
}

static inline Summary merged(Summary a, Summary b) {
  return b.rank > a.rank || (b.rank == a.rank && b.index < a.index) ? b : a;
}

static inline WideBits ranks_of(int kind, Wide values) {
  Lanes sizes = {magnitudes(values)};
#if COMPLEX
  sizes.wide += swapped_parts(sizes.wide);
#endif
  WideBits ranks = kind == LARGEST ? sizes.bits : INFINITE_BITS - sizes.bits;
  return sizes.wide != sizes.wide ? (WideBits)(INFINITE_BITS + 1) : ranks;
}

static inline Summary summarize(int kind, long span, __global const In *x, Column xs, __global const In *y, Column ys) {
  long first_row = get_group_id(0) * span;
  WideBits best_ranks = -1, best_rows = 0;
  EACH_WIDE(i, xs, span, xs.stride == 1) {
    WideBits ranks = ranks_of(kind, LOAD(x, xs, i)), better = ranks > best_ranks;
    if (MAY_BE_AT_EDGE && i + LANES > xs.end) better &= stored_lanes(xs, i);
    best_ranks = better ? ranks : best_ranks;
    best_rows = better ? (WideBits)(Bits)(i - first_row) : best_rows;
  }
  Lanes ranks = {.bits = best_ranks}, rows = {.bits = best_rows};
  Summary best = nothing_seen();
  EACH_LANE(lane) {
    Summary candidate = {ranks.lane_bits[lane * PARTS], first_row + rows.lane_bits[lane * PARTS] + lane + 1};
    best = merged(best, candidate);
  }
  return best;
}

static inline void deliver(int kind, Summary summary, T addend, __global Out *result) { *result = summary.index; }
