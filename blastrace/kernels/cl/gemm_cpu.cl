// d = alpha a b + beta c on a CPU, in one launch, with Goto's loops.
//
// A work-item is a worker with scratch of its own. It takes blocks of d in turn. For each slice of DEPTH along k it
// packs b, then PANELS panels of a at a time, which stay in L2 while every tile in their rows is multiplied.
// A tile lives in registers: VECTORS vectors down, COLUMNS Reals of b across. Between slices it waits in `sums`,
// as T, so that d is written, and rounded, once.

#define TILE_ROWS (VECTORS * LANES)
#define TILE_COLS (COLUMNS / PARTS)
#define TILE (VECTORS * TILE_COLS) // in vectors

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

INLINE Range overlap(Range x, Range y) { return (Range){max(x.start, y.start), min(x.stop, y.stop)}; }
INLINE Range piece(Range whole, long start, long size) { return (Range){start, min(start + size, whole.stop)}; }
INLINE long length_of(Range x) { return x.stop - x.start; }

// to = from + a b, for `vectors` rows of a tile. A complex column of b acts as two real ones, joined at the end.
INLINE void multiply_vectors(const int vectors, __global const V *a, __global const Real *b, long b_step, int cols,
                             long depth, __global const V *from, __global V *to) {
  __global const Real *column[TILE_COLS];
  UNROLL for (int j = 0; j < TILE_COLS; j++) column[j] = b + min(j, cols - 1) * b_step * PARTS;
  V sum[COLUMNS][VECTORS];
  UNROLL for (int j = 0; j < COLUMNS; j++) UNROLL for (int i = 0; i < vectors; i++) sum[j][i] = 0;

  _Pragma("unroll 2") for (long k = 0; k < depth; k++) {
    UNROLL for (int j = 0; j < COLUMNS; j++) {
      V factor = (V)column[j / PARTS][k * PARTS + j % PARTS];
      UNROLL for (int i = 0; i < vectors; i++) sum[j][i] += a[k * VECTORS + i] * factor;
    }
  }

#if COMPLEX
  UNROLL for (int j = 0; j < TILE_COLS; j++) UNROLL for (int i = 0; i < vectors; i++)
    sum[j][i] = sum[2 * j][i] + times_i(sum[2 * j + 1][i]);
#endif
  if (from) UNROLL for (int j = 0; j < TILE_COLS; j++) UNROLL for (int i = 0; i < vectors; i++)
    sum[j][i] += from[j * VECTORS + i];
  UNROLL for (int j = 0; j < TILE_COLS; j++) UNROLL for (int i = 0; i < vectors; i++) to[j * VECTORS + i] = sum[j][i];
}

OUTLINE void multiply_tile(int rows, int cols, long depth, __global const V *a, __global const Real *b, long b_step,
                           __global const V *from, __global V *to) {
  if (rows > TILE_ROWS - LANES)
    multiply_vectors(VECTORS, a, b, b_step, cols, depth, from, to);
  else
    for (int i = 0; i * LANES < rows; i++) multiply_vectors(1, a + i, b, b_step, cols, depth, from ? from + i : 0, to + i);
}

OUTLINE void store_lanes(const Product *p, long row, long col, __global const T *sums) {
  ROLLED for (long i = row; i < min(row + LANES, p->ds.rows); i++) {
    if (!is_stored(p->ds, i, col)) continue;
    bool real = p->ds.structure == HERMITIAN && i == col;
    T value = times(p->alpha, sums[i - row]);
    if (!is_zero(p->beta)) {
      T old = read_out(p->c, p->cs.start + i * p->cs.row_stride + col * p->cs.col_stride);
      value += times(p->beta, real ? from_real(real_part(old)) : old);
    }
    write_out(p->d, p->ds.start + i * p->ds.row_stride + col * p->ds.col_stride, real ? from_real(real_part(value)) : value);
  }
}

// Whether all of these rows of a column are in d, and off the diagonal of a triangle.
INLINE bool is_inside(const Layout *d, Range rows, Range cols) {
  return rows.stop <= d->rows && (d->structure == GENERAL || (d->below ? rows.start >= cols.stop : rows.stop <= cols.start));
}

OUTLINE void store_tile(const Product *p, Range rows, Range cols, __global const V *sums) {
  T alpha = p->alpha, beta = p->beta;
  bool contiguous = p->cs.row_stride == 1 && p->ds.row_stride == 1;
  long c_step = p->cs.col_stride, d_step = p->ds.col_stride;
  for (long row = rows.start; row < rows.stop; row += LANES, sums++) {
    __global const Out *c = p->c + p->cs.start + row + cols.start * c_step;
    __global Out *d = p->d + p->ds.start + row + cols.start * d_step;
    if (contiguous && is_inside(&p->ds, (Range){row, row + LANES}, cols)) {
      ROLLED for (long j = 0; j < length_of(cols); j++) {
        V value = times_vector(alpha, sums[j * VECTORS]);
        if (!is_zero(beta)) value += times_vector(beta, read_out_vector(c, j * c_step));
        write_out_vector(d, j * d_step, value);
      }
    } else {
      for (long j = 0; j < length_of(cols); j++) store_lanes(p, row, cols.start + j, (__global const T *)(sums + j * VECTORS));
    }
  }
}

// The columns in which these rows of a matrix have something stored.
INLINE Range stored_in(const Layout *m, Range rows) { return (Range){rows.start - m->below, rows.stop + m->above}; }

// The part of `ks` that no triangle zeroes for these rows and columns.
INLINE Range needed(const Product *p, Range rows, Range cols, Range ks) {
  if (p->as.structure == TRIANGULAR) ks = overlap(ks, stored_in(&p->as, rows));
  if (p->bs.structure == TRIANGULAR) ks = overlap(ks, (Range){cols.start - p->bs.above, cols.stop + p->bs.below});
  return ks;
}

// One block of d. Unless `finish` is set, it stays in `sums`.
OUTLINE void multiply_block(const Product *p, Range block_rows, Range block_cols, Range ks, bool finish,
                            __global V *panels, __global V *packed_b, __global V *sums) {
  // The multiplication reads b down its columns, so a plain column-major one needs no packing.
  bool plain_b = p->bs.row_stride == 1 && p->bs.structure == GENERAL && !(COMPLEX ? p->bs.conjugated : 0);
  bool b_in_place = IN == COMPUTE ? plain_b : false;
  long depth = max(pieces(length_of(ks), max(pieces(length_of(ks), DEPTH), 1L) * LANES), 1L) * LANES;
  long b_step = b_in_place ? p->bs.col_stride : depth + LANES;
  __global V *last_sums = sums;
  sums += finish ? TILE : 0;

  for (long k = ks.start; k == ks.start || k < ks.stop; k += depth) {
    Range slice = piece(ks, k, depth);
    __global const T *b = (__global const T *)packed_b;
    if (b_in_place)
      b = (__global const T *)p->b + p->bs.start + k + block_cols.start * b_step;
    else
      pack(p->b, &p->bs, k, length_of(slice), block_cols.start, length_of(block_cols), packed_b, b_step / LANES);

    __global V *tile_sums = sums;
    for (long top = block_rows.start; top < block_rows.stop; top += PANELS * TILE_ROWS) {
      Range band = piece(block_rows, top, PANELS * TILE_ROWS);
      if (length_of(needed(p, band, block_cols, slice)) > 0)
        pack(p->a, &p->as, top, length_of(band), k, length_of(slice), panels, VECTORS);

      for (long col = block_cols.start; col < block_cols.stop; col += TILE_COLS) {
        __global const V *a = panels;
        for (long row = top; row < band.stop; row += TILE_ROWS, tile_sums += TILE, a += pieces(length_of(slice), LANES) * TILE_ROWS) {
          Range rows = piece(band, row, TILE_ROWS), cols = piece(block_cols, col, TILE_COLS);
          Range all = needed(p, rows, cols, ks), now = overlap(all, slice);
          if (length_of(overlap(cols, stored_in(&p->ds, rows))) <= 0 || (length_of(now) <= 0 && length_of(ks) > 0)) continue;
          bool first = now.start == all.start, last = finish && now.stop == all.stop;
          multiply_tile(length_of(rows), length_of(cols), length_of(now), a + (now.start - k) * VECTORS,
                        (__global const Real *)(b + now.start - k + (col - block_cols.start) * b_step), b_step,
                        first ? 0 : tile_sums, last ? last_sums : tile_sums);
          if (last) store_tile(p, rows, cols, last_sums);
        }
      }
    }
  }
}

__kernel void gemm(T alpha, Cell alpha_cell, __global const In *a, Layout as, __global const In *b, Layout bs, T beta,
                   Cell beta_cell, __global const Out *c, Layout cs, __global Out *d, Layout ds, __global V *panels,
                   Layout panels_layout, __global V *packed_b, Layout packed_b_layout, __global V *sums, Layout sums_layout,
                   long block_rows, long block_cols, long batch_count) {
  Product p = {scalar(alpha, alpha_cell), scalar(beta, beta_cell), a, b, c, d, as, bs, cs, ds};
  Range ks = {0, is_zero(p.alpha) ? 0 : as.cols};
  if (ks.stop == 0) {
    if (is_one(p.beta) && c + cs.start == d + ds.start) return;
    p.alpha = 0;
    p.as.structure = p.bs.structure = GENERAL;
  }
  long worker = get_global_id(0), workers = get_global_size(0);
  panels += worker * panels_layout.batch_stride / LANES;
  packed_b += worker * packed_b_layout.batch_stride / LANES;
  sums += worker * sums_layout.batch_stride / LANES;

  long high = pieces(ds.rows, block_rows), wide = pieces(ds.cols, block_cols), blocks = high * wide * batch_count;
  // Blocks are dealt back and forth, which evens out the work in a triangle.
  for (long round = 0; round * workers < blocks; round++) {
    long block = round * workers + (round % 2 ? workers - 1 - worker : worker), member = block / (high * wide);
    if (block >= blocks) break;
    p.as.start = as.start + member * as.batch_stride;
    p.bs.start = bs.start + member * bs.batch_stride;
    p.cs.start = cs.start + member * cs.batch_stride;
    p.ds.start = ds.start + member * ds.batch_stride;
    Range rows = piece((Range){0, ds.rows}, block % high * block_rows, block_rows);
    Range cols = overlap(piece((Range){0, ds.cols}, block / high % wide * block_cols, block_cols), stored_in(&p.ds, rows));
    if (length_of(cols) > 0) multiply_block(&p, rows, cols, ks, true, panels, packed_b, sums);
  }
}
