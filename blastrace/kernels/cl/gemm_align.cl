// Copies the factors of a GEMM, whatever their strides and structure, into plain column-major matrices whose extra
// rows are zero. An item writes 16 bytes, and a group 128 bytes in each of its columns, which uses whole cache lines
// whichever way the source lies.

#define RUN (16 / (int)sizeof(Out))
#define COLUMNS (GROUP / 8)
#define MARGIN 384  // no tile and step reach this far beyond a triangle

INLINE void copy(uint group, __global const In *source_data, Layout sources, __global Out *target_data,
                 Layout targets) {
  uint down = targets.rows / (8 * RUN), across = pieces(targets.cols, COLUMNS), item = get_local_id(0);
  long top = (group % down * 8L + item % 8) * RUN, j = group / down % across * (long)COLUMNS + item / 8;
  Layout source = member_of(sources, group / down / across), target = member_of(targets, group / down / across);
  bool is_far = top - j > source.below + MARGIN || j - top > source.above + MARGIN;
  if (j >= target.cols || (source.structure == TRIANGULAR && is_far)) return;

  // Off the diagonal, a run is all stored, all mirrored or all zero.
  bool plain = top + RUN <= source.rows && (source.structure == GENERAL || j < top || j >= top + RUN);
  bool mirrored = !is_stored(source, top, j);
  T values[RUN];
  if (plain && !(mirrored && source.structure == TRIANGULAR)) {
    long down = mirrored ? source.col_stride : source.row_stride;
    long across = mirrored ? source.row_stride : source.col_stride;
    bool conjugated = source.conjugated != (mirrored && source.structure == HERMITIAN);
    UNROLL for (int i = 0; i < RUN; i++) values[i] = read_in(source_data, source.start + (top + i) * down + j * across);
    UNROLL for (int i = 0; i < RUN; i++) values[i] = conjugate_if(conjugated, values[i]);
  } else {
    UNROLL for (int i = 0; i < RUN; i++)
      values[i] = top + i < source.rows ? element(source_data, source, top + i, j) : from_real(0);
  }
  uint4 run;
  UNROLL for (int i = 0; i < RUN; i++) write_out((Out *)&run, i, values[i]);
  *(__global uint4 *)(target_data + target.start + top + j * target.col_stride) = run;
}

// The first `first_groups` groups copy the first factor, and any others the second.
GROUP_KERNEL align(T alpha, Cell alpha_cell, long first_groups, __global const In *first_data, Layout first,
                   __global Out *first_copy_data, Layout first_copy, __global const In *second_data, Layout second,
                   __global Out *second_copy_data, Layout second_copy) {
  if (is_zero(scalar(alpha, alpha_cell))) return;
  if (get_group_id(0) < first_groups) copy(get_group_id(0), first_data, first, first_copy_data, first_copy);
  else copy(get_group_id(0) - first_groups, second_data, second, second_copy_data, second_copy);
}
