// One tile of a product on a CPU. It lives in registers: VECTORS vectors down, and COLUMNS Reals of b across.

#define TILE_ROWS (VECTORS * LANES)
#define TILE_COLS (COLUMNS / PARTS)
#define TILE (VECTORS * TILE_COLS)    // its vectors, which lie in memory column by column
#define LINE ((long)(64 / sizeof(T))) // the elements in a cache line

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
INLINE Range overlap(Range x, Range y) { return (Range){max(x.start, y.start), min(x.stop, y.stop)}; }
INLINE Range piece(Range whole, long start, long size) { return (Range){start, min(start + size, whole.stop)}; }
INLINE long place(const Layout *m, long i, long j) { return m->start + i * m->row_stride + j * m->col_stride; }

typedef struct {
  Range rows, cols;
  long depth;
  __global const T *a, *b;   // both column-major
  long a_step, b_step;       // from one of their columns to the next
  __global const V *earlier; // the sums of the slices before this one, or null
  __global V *sums;          // where the sums go, or null for straight into d
} Tile;

// Whether these elements of d can be written as whole vectors. A triangle's diagonal needs more care.
INLINE bool is_plain(const Product *p, Range rows, Range cols) {
  bool off_diagonal = p->ds.structure == GENERAL || rows.start >= cols.stop || rows.stop <= cols.start;
  return off_diagonal && p->cs.row_stride == 1 && p->ds.row_stride == 1;
}

// The loops have constant bounds, or Clang unrolls them too late to keep the sums in registers.
#define EACH_VECTOR(i) UNROLL for (int i = 0; i < VECTORS; i++) if (i < vectors)
#define EACH_COLUMN(j) UNROLL for (int j = 0; j < COLUMNS; j++) if (j < columns)
#define EACH_SUM(i, j) EACH_COLUMN(j) EACH_VECTOR(i) if (j < columns / PARTS)

// Multiplies the part of the tile from vector `top` and column `left` on. A complex column acts as two real ones.
INLINE void multiply_part(const Product *p, const Tile *tile, int top, int left, const int vectors, const int columns) {
  __global const T *a = tile->a + top * LANES;
  long a_step = tile->a_step, b_step = tile->b_step, depth = tile->depth;
  int cols = count(tile->cols) - left;
  __global const Real *column[COLUMNS];
  EACH_COLUMN(j) column[j] = (__global const Real *)(tile->b + (left + min(j / PARTS, cols - 1)) * b_step) + j % PARTS;
  V sum[COLUMNS][VECTORS];
  EACH_COLUMN(j) EACH_VECTOR(i) sum[j][i] = 0;

  for (long line = 0; line < depth; line += LINE) {
    EACH_COLUMN(j) if (j % PARTS == 0) fetch_soon(column[j] + (TILE_COLS * b_step + line) * PARTS);
    _Pragma("unroll 2") for (long k = line; k < min(line + LINE, depth); k++, a += a_step) {
      EACH_COLUMN(j) EACH_VECTOR(i) sum[j][i] += read_reals(a, i * LANES) * column[j][k * PARTS];
    }
  }
#if COMPLEX
  UNROLL for (int j = 0; j < TILE_COLS; j++) EACH_VECTOR(i) if (2 * j < columns)
    sum[j][i] = sum[2 * j][i] + times_i(sum[2 * j + 1][i]);
#endif
  int corner = left * VECTORS + top;
  __global const V *earlier = tile->earlier;
  if (earlier) EACH_SUM(i, j) sum[j][i] += earlier[corner + j * VECTORS + i];

  __global V *sums = tile->sums;
  if (COMPLEX || sums) {
    EACH_SUM(i, j) sums[corner + j * VECTORS + i] = sum[j][i];
    return;
  }
  long row = tile->rows.start + top * LANES, col = tile->cols.start + left;
  __global const Out *c = p->c + place(&p->cs, row, col);
  __global Out *d = p->d + place(&p->ds, row, col);
  long c_step = p->cs.col_stride, d_step = p->ds.col_stride;
  Real alpha = real_part(p->alpha), beta = real_part(p->beta);
  EACH_SUM(i, j) sum[j][i] *= alpha;
  if (beta != 0) EACH_SUM(i, j) if (j < cols) sum[j][i] += beta * read_out_vector(c, j * c_step + i * LANES);
  EACH_SUM(i, j) if (j < cols) write_out_vector(d, j * d_step + i * LANES, sum[j][i]);
}

// A tile at the edge of d is done in thin parts, so that little work goes into padding.
OUTLINE void multiply_tile(const Product *p, const Tile *tile) {
  if (count(tile->rows) <= TILE_ROWS - LANES) {
    ROLLED for (int i = 0; i * LANES < count(tile->rows); i++) multiply_part(p, tile, i, 0, 1, COLUMNS);
  } else if (count(tile->cols) * PARTS <= COLUMNS - 2) {
    ROLLED for (int j = 0; j < count(tile->cols); j += 2 / PARTS) multiply_part(p, tile, 0, j, VECTORS, 2);
  } else {
    multiply_part(p, tile, 0, 0, VECTORS, COLUMNS);
  }
}

// For a real tile with too few rows to fill a vector: dot products, with vectors along k. Here a is row-major.
OUTLINE void multiply_rows(const Tile *tile) {
  __global const T *column[TILE_COLS];
  UNROLL for (int j = 0; j < TILE_COLS; j++) column[j] = tile->b + min((long)j, count(tile->cols) - 1) * tile->b_step;
  long whole = tile->depth / LANES * LANES;
  ROLLED for (int i = 0; i < count(tile->rows); i++) {
    __global const T *row = tile->a + i * tile->a_step;
    V sum[TILE_COLS] = {0};
    for (long k = 0; k < whole; k += LANES)
      UNROLL for (int j = 0; j < TILE_COLS; j++) sum[j] += read_reals(row, k) * read_reals(column[j], k);
    UNROLL for (int j = 0; j < TILE_COLS; j++) {
      T total = total_of(sum[j]);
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

// Whether multiply_tile can write this tile to d itself, which matters where k is short.
INLINE bool goes_straight(const Product *p, Range rows, Range cols) {
  return COMPLEX ? false : count(rows) % LANES == 0 && is_plain(p, rows, cols);
}

// Writes any other tile to d, from its sums.
OUTLINE void store_tile(const Product *p, Range rows, Range cols, __global const V *sums) {
  T alpha = p->alpha, beta = p->beta;
  for (long j = cols.start; j < cols.stop; j++, sums += VECTORS) {
    __global const Out *c = p->c + place(&p->cs, 0, j);
    __global Out *d = p->d + place(&p->ds, 0, j);
    long i = rows.start;
    for (; i + LANES <= rows.stop && is_plain(p, rows, cols); i += LANES) {
      V value = scaled(alpha, sums[(i - rows.start) / LANES]);
      if (!is_zero(beta)) value += scaled(beta, read_out_vector(c, i));
      write_out_vector(d, i, value);
    }
    ROLLED for (i = max(i, j - p->ds.above); i < min(rows.stop, j + p->ds.below + 1); i++) {
      T value = times(alpha, ((__global const T *)sums)[i - rows.start]);
      if (!is_zero(beta)) value += times(beta, read_out(c, i * p->cs.row_stride));
      if (i == j && p->ds.structure == HERMITIAN) value = from_real(real_part(value));
      write_out(d, i * p->ds.row_stride, value);
    }
  }
}
