// b = the solution of a x = b, by substitution, for a triangle of at most BLOCK rows. With `scale`, b is first
// multiplied by alpha. A work-item copies the triangle to local memory and takes SPAN columns of b.
// It solves for LANES columns at a time, and holds each of their rows as a vector.

#define STRIP 8 // the rows that are eliminated together, in registers

// Loads x from the `cols` columns of b that start at `at`, or stores it there: by whole squares where columns are
// contiguous, by whole vectors where rows are, and else by elements.
INLINE void exchange(const bool storing, Wide *x, __global T *at, int rows, int cols, long down, long across) {
  int i = 0;
  for (; cols == LANES && down == 1 && i + LANES <= rows; i += LANES) {
    Wide square[LANES];
    UNROLL for (int j = 0; j < LANES; j++) square[j] = storing ? x[i + j] : load_wide(at + i + j * across);
    transpose(square);
    UNROLL for (int j = 0; j < LANES; j++) {
      if (storing) store_wide(at + i + j * across, square[j]);
      else x[i + j] = square[j];
    }
  }
  ROLLED for (; i < rows && !(cols == LANES && across == 1); i++) {
    Lanes lanes = {storing ? x[i] : (Wide)0};
    ROLLED for (int j = 0; j < cols; j++) {
      if (storing) at[i * down + j * across] = lanes.lane[j];
      else lanes.lane[j] = at[i * down + j * across];
    }
    x[i] = lanes.wide;
  }
  _Pragma("unroll 8") for (; i < rows; i++) {
    if (storing) store_wide(at + i * down, x[i]);
    else x[i] = load_wide(at + i * down);
  }
}

// Strip s of the triangle holds its rows up to the diagonal, column by column.
#define STRIP_START(s) (STRIP * STRIP * (s) * ((s) + 1) / 2)

// Solves in place for x[0], x[step], x[2 step] and so on.
INLINE void eliminate(__local const T *triangle, int order, bool unit_diagonal, T factor, Wide *x, int step) {
  for (int top = 0; top < order; top += STRIP) {
    __local const T *column = triangle + STRIP_START(top / STRIP);
    Wide rest[STRIP];
    UNROLL for (int r = 0; r < STRIP; r++) rest[r] = wide_scaled(factor, x[lesser(top + r, order - 1) * step]);
    _Pragma("unroll 4") for (int k = 0; k < top; k++, column += STRIP) {
      Wide known = x[k * step];
      UNROLL for (int r = 0; r < STRIP; r++) rest[r] = minus_product(rest[r], column[r], known);
    }
    UNROLL for (int k = 0; k < STRIP; k++, column += STRIP) {
      Wide known = unit_diagonal ? rest[k] : divided(rest[k], column[k]);
      if (top + k < order) x[(top + k) * step] = known;
      UNROLL for (int r = 0; r < STRIP; r++) if (r > k) rest[r] = minus_product(rest[r], column[r], known);
    }
  }
}

__kernel FULL_WIDTH void substitute(T alpha, Cell alpha_cell, long scale, __global const T *a, Layout as,
                                    __global T *b, Layout bs) {
  __local T triangle[STRIP_START(BLOCK / STRIP)] __attribute__((aligned(16)));
  T factor = scalar(alpha, alpha_cell);
  int order = as.rows;
  // An upper triangle is a lower one with its rows and columns reversed.
  int first = as.above ? order - 1 : 0, step = as.above ? -1 : 1;

  __global const T *corner = a + position(member_of(as, get_group_id(1)), first, first);
  for (int row = 0; row < pieces(order, STRIP) * STRIP && !is_zero(factor); row++) {
    int i = lesser(row, order - 1), strip = row / STRIP;
    for (int left = 0; left <= row; left += STRIP)
      UNROLL for (int r = 0; r < STRIP; r++) { // places past the triangle get any element, which is never used
        T value = corner[step * (i * as.row_stride + lesser(left + r, i) * as.col_stride)];
        triangle[STRIP_START(strip) + (left + r) * STRIP + row % STRIP] = conjugate_if(as.conjugated, value);
      }
  }

  long start = get_group_id(0) * (long)SPAN, stop = lesser(start + SPAN, bs.cols);
  for (long col = start; col < stop; col += LANES) {
    __global T *at = b + position(member_of(bs, get_group_id(1)), 0, col);
    int cols = lesser(stop - col, LANES);
    Wide x[BLOCK];
    if (is_zero(factor)) {
      for (int i = 0; i < order; i++) x[i] = 0;
    } else {
      exchange(false, x, at, order, cols, bs.row_stride, bs.col_stride);
      eliminate(triangle, order, as.unit_diagonal, scale ? factor : from_real(1), x + first, step);
    }
    exchange(true, x, at, order, cols, bs.row_stride, bs.col_stride);
  }
}
