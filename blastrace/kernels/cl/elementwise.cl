// Kernels in which an output element depends on one element of each input.
// A group takes SPAN rows of one column. Dimension 1 counts columns, and dimension 2 the batch.

#define OWN_COLUMN(layout) column_of(layout, get_group_id(2), get_group_id(1))
#define ADJACENT(a, b) ((a).row_stride == 1 && (b).row_stride == 1)

// c = alpha a + beta b. An input whose factor is 0 is not read, and one whose factor is 1 is not multiplied.
GROUP_KERNEL add_scaled(T alpha, Cell alpha_cell, __global const In *a, Layout as, T beta, Cell beta_cell,
                        __global const In *b, Layout bs, __global Out *c, Layout cs) {
  alpha = scalar(alpha, alpha_cell), beta = scalar(beta, beta_cell);
  Column a_column = OWN_COLUMN(as), b_column = OWN_COLUMN(bs), c_column = OWN_COLUMN(cs);
  EACH_WIDE(i, c_column, SPAN, ADJACENT(as, bs) && cs.row_stride == 1) {
    Wide sum = is_zero(alpha) ? (Wide)0 : wide_weighted(alpha, LOAD(a, a_column, i));
    if (!is_zero(beta)) sum += wide_weighted(beta, LOAD(b, b_column, i));
    STORE(c, c_column, i, sum);
  }
}

// The other kernels read and write one type.
#if IN == OUT

// c = a b, element by element.
GROUP_KERNEL multiply_elements(__global const In *a, Layout as, __global const In *b, Layout bs, __global Out *c,
                               Layout cs) {
  Column a_column = OWN_COLUMN(as), b_column = OWN_COLUMN(bs), c_column = OWN_COLUMN(cs);
  EACH_WIDE(i, c_column, SPAN, ADJACENT(as, bs) && cs.row_stride == 1) {
    STORE(c, c_column, i, wide_multiply(LOAD(a, a_column, i), LOAD(b, b_column, i)));
  }
}

GROUP_KERNEL axpy(T alpha, Cell alpha_cell, __global const In *x, Layout xs, __global Out *y, Layout ys) {
  alpha = scalar(alpha, alpha_cell);
  if (is_zero(alpha)) return;
  Column x_column = OWN_COLUMN(xs), y_column = OWN_COLUMN(ys);
  EACH_WIDE(i, y_column, SPAN, ADJACENT(xs, ys)) {
    STORE(y, y_column, i, wide_multiply_add(spread(alpha), LOAD(x, x_column, i), LOAD(y, y_column, i)));
  }
}

// Unlike any other factor, this alpha multiplies even when it is 0, so NaNs stay.
GROUP_KERNEL scal(T alpha, Cell alpha_cell, long alpha_is_real, __global Out *x, Layout xs) {
  alpha = scalar(alpha, alpha_cell);
  if (is_one(alpha)) return;
  Column column = OWN_COLUMN(xs);
  EACH_WIDE(i, column, SPAN, column.stride == 1) {
    STORE(x, column, i, wide_scaled_as(alpha_is_real, alpha, LOAD(x, column, i)));
  }
}

GROUP_KERNEL swap(__global Out *x, Layout xs, __global Out *y, Layout ys) {
  Column x_column = OWN_COLUMN(xs), y_column = OWN_COLUMN(ys);
  EACH_WIDE(i, y_column, SPAN, ADJACENT(xs, ys)) {
    Wide old_x = LOAD(x, x_column, i), old_y = LOAD(y, y_column, i);
    STORE(x, x_column, i, old_y);
    STORE(y, y_column, i, old_x);
  }
}

// x, y = h11 x + h12 y, h21 x + h22 y
static inline void transform(__global Out *x, Layout xs, __global Out *y, Layout ys, Real h11, T h12, T h21, Real h22,
                             bool all_real) {
  Column x_column = OWN_COLUMN(xs), y_column = OWN_COLUMN(ys);
  EACH_WIDE(i, y_column, SPAN, ADJACENT(xs, ys)) {
    Wide old_x = LOAD(x, x_column, i), old_y = LOAD(y, y_column, i);
    STORE(y, y_column, i, h22 * old_y + wide_scaled_as(all_real, h21, old_x));
    STORE(x, x_column, i, h11 * old_x + wide_scaled_as(all_real, h12, old_y));
  }
}

GROUP_KERNEL rot(__global Out *x, Layout xs, __global Out *y, Layout ys, T c, Cell c_cell, T s, Cell s_cell,
                 long s_is_real) {
  c = scalar(c, c_cell), s = scalar(s, s_cell);
  transform(x, xs, y, ys, real_part(c), s, -conjugate(s), real_part(c), s_is_real);
}

#if !COMPLEX
// param is a flag, then h11, h21, h12 and h22. The flag says which of them are implied, and those are not read.
GROUP_KERNEL rotm(__global Out *x, Layout xs, __global Out *y, Layout ys, __global const In *param, Layout params) {
  long at = OWN_COLUMN(params).start;
  Real flag = read_in(param, at);
  if (flag == -2) return;
  bool has_diagonal = flag != 0, has_corners = flag <= 0;
  Real h11 = has_diagonal ? read_in(param, at + 1) : 1, h22 = has_diagonal ? read_in(param, at + 4) : 1;
  Real h21 = has_corners ? read_in(param, at + 2) : -1, h12 = has_corners ? read_in(param, at + 3) : 1;
  transform(x, xs, y, ys, h11, h12, h21, h22, true);
}
#endif

// The stored part of a += alpha x y^T. With two terms, a += that product's mirror image too.
// As in Netlib, a column whose factors are 0 is left alone, but for the imaginary part of a Hermitian diagonal.
GROUP_KERNEL rank_update(T alpha, Cell alpha_cell, __global const In *x, Layout xs, __global const In *y, Layout ys,
                         long terms, __global Out *a, Layout as) {
  alpha = scalar(alpha, alpha_cell);
  if (is_zero(alpha)) return;
  long j = get_group_id(1), member = get_group_id(2);
  bool hermitian = COMPLEX && as.structure == HERMITIAN;
  Column x_column = column_of(xs, member, 0), y_column = column_of(ys, member, 0), a_column = OWN_COLUMN(as);
  T y_j = conjugate_if(ys.conjugated, read_in(y, row_at(y_column, j)));
  T x_j = terms == 2 ? read_in(x, row_at(x_column, j)) : from_real(0);
  Wide x_factor = spread(multiply(alpha, y_j)), y_factor = spread(conjugate_if(hermitian, multiply(alpha, x_j)));
  y_column.conjugated = false;
  EACH_WIDE(i, a_column, SPAN, ADJACENT(xs, ys)) {
    if (!is_zero(x_j) || !is_zero(y_j)) {
      Wide sum = wide_multiply_add(x_factor, LOAD(x, x_column, i), LOAD(a, a_column, i));
      if (terms == 2) sum = wide_multiply_add(y_factor, LOAD(y, y_column, i), sum);
      STORE(a, a_column, i, sum);
    }
    if (hermitian && i <= j && j < i + LANES) {
      write_out(a, a_column.start + j, from_real(real_part(read_out(a, a_column.start + j))));
    }
  }
}

#endif
