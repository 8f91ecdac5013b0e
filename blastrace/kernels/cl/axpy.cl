// y = alpha x + y, an element for each work-item. Dimension 1 is the batch.
__kernel void axpy(T alpha, Cell alpha_cell, __global const In *x, Layout xs, __global Out *y, Layout ys) {
  alpha = scalar(alpha, alpha_cell);
  long i = get_global_id(0);
  if (is_zero(alpha) || i >= xs.rows) return;
  long from = position(member_of(xs, get_global_id(1)), i, 0), to = position(member_of(ys, get_global_id(1)), i, 0);
  write_out(y, to, multiply_add(alpha, read_in(x, from), read_out(y, to)));
}
