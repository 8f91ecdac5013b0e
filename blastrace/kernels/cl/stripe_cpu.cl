// A CPU's pass down a stripe: COLUMNS neighbouring columns of a dense, banded or packed matrix. Each element is read
// once, for either or both of these:
//
// COMBINES  y += the columns, each times its weight
// DOTS      the products of the columns with x
//
// If LEAD_BYTES is not 0, elements are fetched at least that far ahead.
// x and y are windows in scratch memory. They begin at a row that is a multiple of LANES, and hold whole Wides.

#define EACH_COLUMN(c) UNROLL for (int c = 0; c < COLUMNS; c++)

// A complex product is one with the element as it lies, plus one with its parts swapped.
typedef struct {
  Wide straight, crossed;
} Halves;

INLINE T folded(Wide a) {
  Lanes lanes = {a};
  UNROLL for (int distance = LANES / 2; distance > 0; distance /= 2) {
    UNROLL for (int lane = 0; lane < LANES / 2; lane++) {
      if (lane < distance) lanes.lane[lane] += lanes.lane[lane + distance];
    }
  }
  return lanes.lane[0];
}

#if COMPLEX
INLINE Halves as_weight(T weight, bool conjugates) {
  Real sign = conjugates ? -1 : 1;
  return (Halves){spread((T)(weight.x, sign * weight.x)), spread((T)(-sign * weight.y, weight.y))};
}
INLINE Wide plus_weighted(Wide sum, Halves weight, Wide a) {
  return weight.crossed * swapped_parts(a) + (weight.straight * a + sum);
}
INLINE T dot_of(Halves sums, bool conjugates) {
  T straight = folded(sums.straight), crossed = folded(sums.crossed);
  Real sign = conjugates ? -1 : 1;
  return (T)(straight.x - sign * straight.y, crossed.y + sign * crossed.x);
}
#else
#define swapped_parts(a) (Wide)0
INLINE Halves as_weight(T weight, bool conjugates) { return (Halves){spread(weight), (Wide)0}; }
INLINE Wide plus_weighted(Wide sum, Halves weight, Wide a) { return weight.straight * a + sum; }
INLINE T dot_of(Halves sums, bool conjugates) { return folded(sums.straight); }
#endif

typedef struct {
  __global const T *data;
  Layout layout;
  long lowest, highest;  // a Wide that starts between these lies within the matrix's memory
  long ahead;            // from an element to its like in the stripe to be fetched
  long window_top;
  __global T *x, *y;
} Pass;

INLINE Pass start_pass(__global const T *a, Layout batch, long member, long window_top, __global T *x, __global T *y) {
  Column first = column_of(batch, member, greater(-batch.below, 0));
  Column last = column_of(batch, member, lesser(batch.cols, batch.rows + batch.above) - 1);
  long lowest = first.start + first.first, highest = last.start + last.end - LANES;
  long stripe_stride = COLUMNS * greater(batch.col_stride, 1);
  long ahead = stripe_stride * pieces(LEAD_BYTES / sizeof(T), stripe_stride);
  return (Pass){a, member_of(batch, member), lowest, highest, ahead, window_top, x, y};
}

// `count` columns from j on, of which the stored rows top <= i < bottom are taken.
typedef struct {
  long j, top, bottom;
  int count;
  long starts[COLUMNS];
  Halves weights[COLUMNS], sums[COLUMNS];
} Stripe;

// For each lane, its number plus `distance`, as far as that can matter within one stripe.
INLINE WideBits lanes_plus(long distance) {
  Lanes lanes;
  UNROLL for (int part = 0; part < WIDTH; part++) lanes.lane_bits[part] = part / PARTS;
  return lanes.bits + (Bits)lesser(greater(distance, -LANES), COLUMNS);
}

// For each lane of the Wide at row i, the first and last of the stripe's columns that are taken in its row.
INLINE void columns_taken(const Layout *m, const Stripe *stripe, long i, WideBits *first, WideBits *last) {
  *first = lanes_plus(i - stripe->j - m->below);
  *last = lanes_plus(i - stripe->j + m->above);
  *last = *last < stripe->count ? *last : (WideBits)(stripe->count - 1);
  *last |= (lanes_plus(i - stripe->top) < 0) | (lanes_plus(i - stripe->bottom) >= 0);
}

INLINE Wide load_taken(__global const T *data, long at, WideBits taken) {
  Lanes values = {(Wide)0}, wanted = {.bits = taken};
  ROLLED for (int lane = 0; lane < LANES; lane++) {
    if (wanted.lane_bits[lane * PARTS]) values.lane[lane] = data[at + lane];
  }
  return values.wide;
}

// At an edge the Wides are loaded whole all the same, unless that would leave the matrix's memory. Their other lanes
// may hold anything, so those are dropped after the multiplication.
INLINE void take_wides(const bool at_edge, const bool at_corner, const Pass *pass, Stripe *stripe, long i) {
  Wide x = DOTS ? load_wide(pass->x + (i - pass->window_top)) : (Wide)0;
  Wide y = COMBINES ? load_wide(pass->y + (i - pass->window_top)) : (Wide)0;
  WideBits first = 0, last = COLUMNS;
  if (at_edge) columns_taken(&pass->layout, stripe, i, &first, &last);
  EACH_COLUMN(c) {
    WideBits taken = (first <= c) & (last >= c);
    long at = stripe->starts[c] + i;
    Wide a = at_corner ? load_taken(pass->data, at, taken) : load_wide(pass->data + at);
    if (LEAD_BYTES) fetch_soon(pass->data + at + pass->ahead);
    Halves *sums = &stripe->sums[c];
    if (COMBINES) y = taken ? plus_weighted(y, stripe->weights[c], a) : y;
    if (DOTS) sums->straight = taken ? a * x + sums->straight : sums->straight;
    if (DOTS && COMPLEX) sums->crossed = taken ? swapped_parts(a) * x + sums->crossed : sums->crossed;
  }
  if (COMBINES) store_wide(pass->y + (i - pass->window_top), y);
}

// The dots of a Hermitian matrix are with the mirror image of the columns, which is conjugated.
INLINE void take_stripe(const Pass *pass, long j, int count, long top, long bottom, const T *weights, T *dots) {
  const Layout *m = &pass->layout;
  Stripe stripe = {j, top, bottom, count};
  long start = position(*m, 0, j);
  EACH_COLUMN(c) {
    stripe.starts[c] = start;
    stripe.weights[c] = as_weight(weights[c], m->conjugated);
    if (c + 1 < count) start += m->col_stride + m->col_growth * (j + c);
  }
  long first_of_any = greater(j - m->above, top), end_of_any = lesser(j + count + m->below, bottom);
  long first_of_all = greater(j + count - 1 - m->above, top), end_of_all = lesser(j + 1 + m->below, bottom);
  for (long i = first_of_any & -LANES; i < end_of_any;) {
    if (count == COLUMNS && i >= first_of_all && i + LANES <= end_of_all) {
      ROLLED for (; i + LANES <= end_of_all; i += LANES) take_wides(false, false, pass, &stripe, i);
      continue;
    }
    if (stripe.starts[0] + i >= pass->lowest && start + i <= pass->highest) take_wides(true, false, pass, &stripe, i);
    else take_wides(true, true, pass, &stripe, i);
    i += LANES;
  }
  if (DOTS) EACH_COLUMN(c) dots[c] = dot_of(stripe.sums[c], m->conjugated != (m->structure == HERMITIAN));
}
