// One tile of a product on a CPU. It lives in registers: VECTORS vectors down, and COLUMNS Reals of b across.
//
// PAIRS  0, or how the pairs of pack_pairs_cpu.cl are multiplied

#define BY_AMX 3
#define TILE_ROWS (VECTORS * LANES)
#define TILE_COLS (COLUMNS / PARTS)
#define TILE (VECTORS * TILE_COLS)   // its vectors, which lie in scratch column by column
#define LINE ((int)(64 / sizeof(T))) // the elements in a cache line
#define WRITES_STRAIGHT (!COMPLEX & OUT == COMPUTE & PAIRS != BY_AMX) // else that much unrolled code is slow to build

#if OUT == COMPUTE
#define load_output load_reals
#else
#define load_output load_wide  // any other output is of the inputs' type
#endif

// d = alpha a b + beta c, for one member of the batch.
typedef struct {
  T alpha, beta;
  __global const In *a, *b;
  __global const Out *c;
  __global Out *d;
  Layout as, bs, cs, ds;
} Product;

typedef struct {
  long start, stop;
} Range;

INLINE long count(Range range) { return range.stop - range.start; }
INLINE Range overlap(Range x, Range y) { return (Range){greater(x.start, y.start), lesser(x.stop, y.stop)}; }
INLINE Range piece(Range whole, long start, long size) { return (Range){start, lesser(start + size, whole.stop)}; }
INLINE long place(const Layout *m, long i, long j) { return m->start + i * m->row_stride + j * m->col_stride; }

// Plain elements of a or b, packed or in place: (i, j) is at[i * down + j * across].
typedef struct {
  __global const T *at;
  long down, across;
  bool has_tiny;
} Factor;

INLINE Factor from(Factor m, long i, long j) {
  return (Factor){m.at + i * m.down + j * m.across, m.down, m.across, m.has_tiny};
}

typedef struct {
  Range rows, cols;
  long depth;
  Factor a, b;
  __global const Wide *earlier; // the sums of the slices before this one, or null
  __global Wide *sums;          // where the sums go, or null for straight into d
} Tile;

// The loops have constant bounds, or Clang unrolls them too late to keep the sums in registers.
#define EACH_VECTOR(i) UNROLL for (int i = 0; i < VECTORS; i++) if (i < vectors)
#define EACH_COLUMN(j) UNROLL for (int j = 0; j < COLUMNS; j++) if (j < columns)
#define EACH_SUM(i, j) EACH_COLUMN(j) EACH_VECTOR(i) if (j < columns / PARTS)
#define ADD_TERM(k)                         \
  EACH_COLUMN(j) EACH_VECTOR(i) sum[j][i] = \
      plus_products(sum[j][i], load_reals(from(a, 0, k).at + i * LANES), column[j][(k) * b.down * PARTS], packed)

// Multiplies the part of the tile from vector `top` and column `left` on. The rows of a must be adjacent.
// A complex column of b acts as two real ones, and columns past the edge repeat the last.
INLINE void multiply_part(const Product *p, const Tile *tile, int top, int left, const int vectors, const int columns,
                          const bool packed) {
  Factor a = from(tile->a, top * LANES, 0), b = from(tile->b, 0, left);
  if (packed) a.across = TILE_ROWS, b.down = 1; // as constants, which spares the loop its address arithmetic
  int depth = tile->depth, cols = count(tile->cols) - left;
  __global const Real *column[COLUMNS];
  EACH_COLUMN(j) column[j] = (__global const Real *)from(b, 0, lesser(j / PARTS, cols - 1)).at + j % PARTS;
  Wide sum[COLUMNS][VECTORS];
  EACH_COLUMN(j) EACH_VECTOR(i) sum[j][i] = 0;

  // Nothing else goes on in this loop: with AVX2 and doubles, even a prefetch for each line of b costs up to 6%.
  long k = 0;
  ROLLED for (; packed && k + 8 <= depth; k += 8) UNROLL for (int turn = 0; turn < 8; turn++) ADD_TERM(k + turn);
  while (k < depth) {
    if (b.down == 1) // what the tiles to the right will read of b
      UNROLL for (int j = 0; j < TILE_COLS; j++) fetch_soon(from(b, k, TILE_COLS + j).at);
    else
      ROLLED for (int term = 0; term < LINE; term++) fetch_soon(from(b, k + term, 0).at + 2 * LINE);
    ROLLED for (long stop = lesser(k + LINE, depth); k < stop; k++) ADD_TERM(k);
  }
#if COMPLEX
  UNROLL for (int j = 0; j < TILE_COLS; j++)
    EACH_VECTOR(i) if (2 * j < columns) sum[j][i] = sum[2 * j][i] + times_i(sum[2 * j + 1][i]);
#endif
  int corner = left * VECTORS + top;
  __global const Wide *earlier = tile->earlier;
  if (earlier) EACH_SUM(i, j) sum[j][i] += earlier[corner + j * VECTORS + i];

  __global Wide *sums = tile->sums;
  if (!WRITES_STRAIGHT || sums) {
    EACH_SUM(i, j) sums[corner + j * VECTORS + i] = sum[j][i];
    return;
  }
  long row = tile->rows.start + top * LANES, col = tile->cols.start + left;
  __global const Out *c = p->c + place(&p->cs, row, col);
  __global Out *d = p->d + place(&p->ds, row, col);
  long c_step = p->cs.col_stride, d_step = p->ds.col_stride;
  Real alpha = real_part(p->alpha), beta = real_part(p->beta);
  EACH_SUM(i, j) sum[j][i] *= alpha;
  if (beta != 0) EACH_SUM(i, j) if (j < cols) sum[j][i] += beta * load_output(c + (j * c_step + i * LANES));
  EACH_SUM(i, j) if (j < cols) store_wide(d + (j * d_step + i * LANES), sum[j][i]);
}

#if PAIRS != BY_AMX  // which has its own, in tile_amx_cpu.cl
INLINE void claim_unit(void) {}
INLINE void release_unit(void) {}

// A tile at the edge of d is done in thin parts, so that little work goes into padding.
OUTLINE void multiply_tile(const Product *p, const Tile *tile) {
  if (count(tile->rows) <= TILE_ROWS - LANES) {
    ROLLED for (int i = 0; i * LANES < count(tile->rows); i++) multiply_part(p, tile, i, 0, 1, COLUMNS, false);
  } else if (count(tile->cols) * PARTS <= COLUMNS - 2) {
    ROLLED for (int j = 0; j < count(tile->cols); j += 2 / PARTS) multiply_part(p, tile, 0, j, VECTORS, 2, false);
  } else if (tile->a.across == TILE_ROWS && tile->b.down == 1 && !tile->a.has_tiny && !tile->b.has_tiny) {
    multiply_part(p, tile, 0, 0, VECTORS, COLUMNS, true);
  } else {
    multiply_part(p, tile, 0, 0, VECTORS, COLUMNS, false);
  }
}
#endif

INLINE T pairwise_sum(Wide v) {
  Lanes lanes = {v};
  UNROLL for (int half_way = LANES / 2; half_way > 0; half_way /= 2)
    UNROLL for (int i = 0; i < LANES / 2; i++) if (i < half_way) lanes.lane[i] += lanes.lane[i + half_way];
  return lanes.lane[0];
}

// For a real tile with too few rows to fill a vector: dot products, with both factors adjacent along k.
OUTLINE void multiply_rows(const Tile *tile) {
  __global const T *column[TILE_COLS];
  UNROLL for (int j = 0; j < TILE_COLS; j++) column[j] = from(tile->b, 0, lesser(j, count(tile->cols) - 1)).at;
  long whole = tile->depth / LANES * LANES;
  ROLLED for (int i = 0; i < count(tile->rows); i++) {
    __global const T *row = from(tile->a, i, 0).at;
    Wide sum[TILE_COLS] = {0};
    for (long k = 0; k < whole; k += LANES)
      UNROLL for (int j = 0; j < TILE_COLS; j++) sum[j] += load_reals(row + k) * load_reals(column[j] + k);
    UNROLL for (int j = 0; j < TILE_COLS; j++) {
      T total = pairwise_sum(sum[j]);
      ROLLED for (long k = whole; k < tile->depth; k++) total += row[k] * column[j][k];
      if (tile->earlier) total += ((__global const T *)tile->earlier)[j * TILE_ROWS + i];
      ((__global T *)tile->sums)[j * TILE_ROWS + i] = total;
    }
  }
}

// Asks for what the tile will touch once it is multiplied.
INLINE void fetch_outputs(const Product *p, const Tile *tile, bool last) {
  if (tile->earlier || !last) UNROLL for (int i = 0; i < TILE; i++) fetch_soon((last ? tile->earlier : tile->sums) + i);
  for (long j = tile->cols.start; last && j < tile->cols.stop; j++)
    UNROLL for (int i = 0; i < TILE_ROWS; i += LINE) fetch_soon(p->d + place(&p->ds, tile->rows.start, j) + i);
}

// Whether these elements of d can be written as vectors. A triangle's diagonal needs more care.
INLINE bool is_plain(const Product *p, Range rows, Range cols) {
  bool off_diagonal = p->ds.structure == GENERAL || rows.start >= cols.stop || rows.stop <= cols.start;
  return off_diagonal && p->cs.row_stride == 1 && p->ds.row_stride == 1;
}

// Whether multiply_tile can write this tile to d itself, which matters where k is short.
INLINE bool goes_straight(const Product *p, Range rows, Range cols) {
  return !WRITES_STRAIGHT ? false : count(rows) % LANES == 0 && is_plain(p, rows, cols);
}

// Writes any other tile to d, from its sums.
OUTLINE void store_tile(const Product *p, Range rows, Range cols, __global const Wide *sums) {
  T alpha = p->alpha, beta = p->beta;
  bool plain = is_plain(p, rows, cols);
  for (long j = cols.start; j < cols.stop; j++, sums += VECTORS) {
    __global const Out *c = p->c + place(&p->cs, 0, j);
    __global Out *d = p->d + place(&p->ds, 0, j);
    long i = rows.start;
    for (; plain && i + LANES <= rows.stop; i += LANES) {
      Wide value = wide_scaled(alpha, sums[(i - rows.start) / LANES]);
      if (!is_zero(beta)) value += wide_scaled(beta, load_output(c + i));
      store_wide(d + i, value);
    }
    ROLLED for (i = greater(i, j - p->ds.above); i < lesser(rows.stop, j + p->ds.below + 1); i++) {
      T value = scaled(alpha, ((__global const T *)sums)[i - rows.start]);
      if (!is_zero(beta)) value += scaled(beta, read_out(c, i * p->cs.row_stride));
      if (i == j && p->ds.structure == HERMITIAN) value = from_real(real_part(value));
      write_out(d, i * p->ds.row_stride, value);
    }
  }
}
