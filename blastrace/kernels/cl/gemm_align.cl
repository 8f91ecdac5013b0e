// Copies any factor of a GEMM into a plain column-major matrix, whose extra rows are zero.
// A group of 8 x 8 items copies 32 rows of 8 columns, which uses whole cache lines whichever way the source lies.

__kernel void align(T alpha, Cell alpha_cell, __global const In *source_data, Layout sources,
                    __global Out *target_data, Layout targets) {
  if (is_zero(scalar(alpha, alpha_cell))) return;
  uint down = (targets.rows + 31) / 32, across = (targets.cols + 7) / 8, group = get_group_id(0);
  long top = group % down * 32L + get_local_id(0) % 8, j = group / down % across * 8L + get_local_id(0) / 8;
  Layout source = member_of(sources, group / down / across), target = member_of(targets, group / down / across);
  if (j >= target.cols) return;
  __global Out *column = target_data + target.start + j * target.col_stride;
  T values[4];
#pragma unroll
  for (int n = 0; n < 4; n++)
    values[n] = top + 8 * n < source.rows ? element(source_data, source, top + 8 * n, j) : from_real(0);
#pragma unroll
  for (int n = 0; n < 4; n++)
    if (top + 8 * n < target.rows) write_out(column, top + 8 * n, values[n]);
}
