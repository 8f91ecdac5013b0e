// Packing: where the CPU's GEMM deals with transposes, structure, conjugation and narrow types.

// Copies the square of LANES x LANES elements at (row, col). Its columns become vectors, `step` vectors apart.
// Rows past the matrix's edge become zeros, and columns past it are left out. The flag and the result are those of
// pack_pairs_cpu.cl, which can stand in for this file.
OUTLINE bool pack_square(__global const In *data, const Layout *m, bool k_down, long row, long col, __global Wide *to,
                         long step) {
  int rows = lesser(m->rows - row, LANES), cols = lesser(m->cols - col, LANES);
  long down = m->row_stride, across = m->col_stride;
  bool conjugated = m->conjugated, plain = true;
  if (m->structure != GENERAL) {
    plain = row != col; // a square off the diagonal is all stored, all mirrored or all zero
    if (plain && !is_stored(*m, row, col)) {
      if (m->structure == TRIANGULAR) {
        for (int j = 0; j < cols; j++) to[j * step] = 0;
        return false;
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
  return false;
}

INLINE Wide plus_products(Wide sum, Wide a, Real b, const bool may_flush) { return sum + a * b; }
