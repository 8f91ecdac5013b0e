// GEMM multiplies the zeros beside a triangle's diagonal like any other element, and 0 x infinity is NaN. So each NaN
// in c = alpha a b is worked out again, from the stored triangle alone. A work-group takes a column of c.

#if COMPLEX
INLINE bool has_nan(T a) { return (a.x != a.x) | (a.y != a.y); }
#else
INLINE bool has_nan(T a) { return a != a; }
#endif

__kernel FULL_WIDTH void redo_nans(T alpha, Cell alpha_cell, __global const In *a, Layout a_batch,
                                   __global const In *b, Layout b_batch, __global Out *c, Layout cs) {
  long j = get_group_id(0) % cs.cols, member = get_group_id(0) / cs.cols;
  Layout as = member_of(a_batch, member), bs = member_of(b_batch, member);
  __global T *column = c + position(member_of(cs, member), 0, j);

  // A real triangle on the left has one row without zeros. If its sum is finite, so is all of b's column.
  long full_row = as.structure != TRIANGULAR || IS_COMPLEX(OUT) ? -1 : as.above ? 0 : cs.rows - 1;
  if (full_row >= 0 && !has_nan(column[full_row] - column[full_row])) return;

  int found = 0; // the usual column has none, and this loop has no branch
  for (long i = get_local_id(0); i < cs.rows; i += GROUP) found |= has_nan(column[i]);
  if (!found) return;

  for (long i = get_local_id(0); i < cs.rows; i += GROUP) {
    if (i == full_row || !has_nan(column[i])) continue;
    long first = greater(greater(i - as.below, j - bs.above), 0);
    long last = lesser(lesser(i + as.above, j + bs.below), as.cols - 1);
    T sum = 0;
    for (long k = first; k <= last && !has_nan(sum); k++) sum += scaled(element(a, as, i, k), element(b, bs, k, j));
    column[i] = scaled(scalar(alpha, alpha_cell), sum);
  }
}
