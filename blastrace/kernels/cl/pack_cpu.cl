// Packing: where the CPU's GEMM deals with transposes, structure, conjugation and narrow types.

// Copies the square of LANES x LANES elements at (row, col). Its columns become vectors, `step` vectors apart.
// Rows past the matrix's edge become zeros, and columns past it are left out.
OUTLINE void pack_square(__global const In *data, const Layout *m, long row, long col, __global Wide *to, long step) {
  int rows = lesser(m->rows - row, LANES), cols = lesser(m->cols - col, LANES);
  long down = m->row_stride, across = m->col_stride;
  bool conjugated = m->conjugated, plain = true;
  if (m->structure != GENERAL) {
    plain = row != col; // a square off the diagonal is all stored, all mirrored or all zero
    if (plain && !is_stored(*m, row, col)) {
      if (m->structure == TRIANGULAR) {
        for (int j = 0; j < cols; j++) to[j * step] = 0;
        return;
      }
      down = m->col_stride, across = m->row_stride;
      conjugated ^= m->structure == HERMITIAN;
    }
  }
  long at = m->start + row * down + col * across;
  UNROLL for (int line = LANES; line < 2 * LANES; line++) fetch_soon(data + at + line * greater(down, across));

  if (plain && down == 1 && rows == LANES) {
    for (int j = 0; j < cols; j++) to[j * step] = wide_conjugate_if(conjugated, load_wide(data + (at + j * across)));
  } else if (plain && across == 1 && cols == LANES) {
    Wide square[LANES];
    UNROLL for (int i = 0; i < LANES; i++) square[i] = i < rows ? load_wide(data + (at + i * down)) : (Wide)0;
    transpose(square);
    UNROLL for (int j = 0; j < LANES; j++) to[j * step] = wide_conjugate_if(conjugated, square[j]);
  } else {
    for (int j = 0; j < cols; j++) {
      to[j * step] = 0;
      __global T *lane = (__global T *)(to + j * step);
      ROLLED for (int i = 0; i < rows; i++)
        lane[i] = plain ? conjugate_if(conjugated, read_in(data, at + i * down + j * across))
                        : element(data, *m, row + i, col + j);
    }
  }
}

// Copies the part of a matrix at (row, col), both multiples of LANES, into panels that are `height` vectors high.
// A panel is column-major, and the next one follows it.
OUTLINE void pack(__global const In *data, const Layout *m, long row, long rows, long col, long cols,
                  __global Wide *panels, int height) {
  bool column_major = m->row_stride <= m->col_stride; // walk the source as it lies in memory
  int squares_m = pieces(rows, LANES), squares_n = pieces(cols, LANES);
  for (int outer = 0; outer < (column_major ? squares_n : squares_m); outer++)
    for (int inner = 0; inner < (column_major ? squares_m : squares_n); inner++) {
      int i = column_major ? inner : outer, j = column_major ? outer : inner;
      __global Wide *to = panels + ((long)(i / height) * squares_n + j) * LANES * height + i % height;
      pack_square(data, m, row + i * LANES, col + j * LANES, to, height);
    }
}
