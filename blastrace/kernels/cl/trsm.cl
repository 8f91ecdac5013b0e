// b = the solution of a x = b, by substitution, for a triangle of at most BLOCK rows. With `scale`, b is first
// multiplied by alpha. A work-item takes LANES columns of b, and holds each of their rows as a vector.

#define STRIP 8 // the rows that are eliminated together, in registers

INLINE V divided(V x, T divisor) {
#if COMPLEX
  Lanes lanes = {x};
  for (int lane = 0; lane < LANES; lane++) lanes.lane[lane] = divide(lanes.lane[lane], divisor);
  return lanes.vector;
#else
  return x / divisor;
#endif
}

// Moves `rows` vectors between x and the `cols` columns of b that start at `at`.
INLINE void exchange(const bool storing, V *x, __global T *at, int rows, int cols, long down, long across) {
  int i = 0;
#if LANES > 1
  for (; cols == LANES && down == 1 && i + LANES <= rows; i += LANES) {
    V square[LANES];
    UNROLL for (int j = 0; j < LANES; j++) square[j] = storing ? x[i + j] : read_out_vector(at, i + j * across);
    transpose(square);
    UNROLL for (int j = 0; j < LANES; j++) {
      if (storing) write_out_vector(at, i + j * across, square[j]);
      else x[i + j] = square[j];
    }
  }
  ROLLED for (; i < rows && !(cols == LANES && across == 1); i++) {
    Lanes lanes = {storing ? x[i] : (V)0};
    ROLLED for (int j = 0; j < cols; j++) {
      if (storing) at[i * down + j * across] = lanes.lane[j];
      else lanes.lane[j] = at[i * down + j * across];
    }
    x[i] = lanes.vector;
  }
#endif
  _Pragma("unroll 8") for (; i < rows; i++) {
    if (storing) write_out_vector(at, i * down, x[i]);
    else x[i] = read_out_vector(at, i * down);
  }
}

__kernel FULL_WIDTH void substitute(T alpha, Cell alpha_cell, long scale, __global const T *a, Layout as, __global T *b, Layout bs) {
  alpha = scalar(alpha, alpha_cell);
  long col = get_global_id(0) * LANES;
  if (col >= bs.cols) return;
  int order = as.rows, cols = min(bs.cols - col, (long)LANES);
  b += position(member_of(bs, get_global_id(1)), 0, col);

  V x[BLOCK];
  if (is_zero(alpha)) {
    for (int i = 0; i < order; i++) x[i] = 0;
  } else {
    exchange(false, x, b, order, cols, bs.row_stride, bs.col_stride);

    // An upper triangle is a lower one with rows and columns reversed.
    int first = as.above ? order - 1 : 0, step = as.above ? -1 : 1;
    long down = step * as.row_stride, across = step * as.col_stride;
    a += position(member_of(as, get_global_id(1)), first, first);
    if (!scale) alpha = from_real(1);

    for (int top = 0; top < order; top += STRIP) {
      V rest[STRIP];
      __global const T *row[STRIP];
      UNROLL for (int r = 0; r < STRIP; r++) {
        int i = min(top + r, order - 1);
        row[r] = a + i * down;
        rest[r] = scaled(alpha, x[first + i * step]);
      }
      for (int k = 0; k < top; k++) {
        V known = x[first + k * step];
        UNROLL for (int r = 0; r < STRIP; r++) rest[r] = less(rest[r], conjugate_if(as.conjugated, row[r][k * across]), known);
      }
      UNROLL for (int r = 0; r < STRIP; r++) {
        int k = top + r;
        if (k >= order) break;
        V known = as.unit_diagonal ? rest[r] : divided(rest[r], conjugate_if(as.conjugated, row[r][k * across]));
        x[first + k * step] = known;
        UNROLL for (int below = r + 1; below < STRIP; below++)
          if (top + below < order) rest[below] = less(rest[below], conjugate_if(as.conjugated, row[below][k * across]), known);
      }
    }
  }
  exchange(true, x, b, order, cols, bs.row_stride, bs.col_stride);
}
