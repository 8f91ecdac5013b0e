// What the matrix-vector products share. It follows columns.cl.
//
// TEAM     the items of a group that work side by side down a column
// COLUMNS  how many columns a team reads at once

#define TEAMS (GROUP / TEAM)
#define EACH_COLUMN(c) UNROLL for (int c = 0; c < COLUMNS; c++)

// y[at] = addend + beta y[at], where a zero alpha means that there is no addend.
static inline void update(__global Out *y, long at, T alpha, T addend, T beta) {
  if (is_zero(alpha) && is_one(beta)) return;
  T value = is_zero(beta) ? from_real(0) : read_out(y, at);
  if (!is_zero(beta) && !is_one(beta)) value = multiply(beta, value);
  write_out(y, at, is_zero(alpha) ? value : value + addend);
}

// The rows that are stored in all COLUMNS columns from j on, and where each of those starts.
static inline Column shared_rows(Layout as, long member, long j, long end, long *starts) {
  Column rows = column_of(as, member, j);
  starts[0] = rows.start;
  EACH_COLUMN(c) if (c > 0) starts[c] = starts[c - 1] + as.col_stride + as.col_growth * (j + c - 1);
  rows.first = j + COLUMNS <= end ? j + COLUMNS - 1 - as.above : LONG_MAX;
  return rows;
}

// One test of alignment for all the columns lets a GPU have their loads in flight together.
static inline void load_columns(__global const In *row, Layout as, const long *starts, Wide *values) {
  if (IN == COMPUTE && as.col_growth == 0 && as.col_stride % LANES == 0 && IS_ALIGNED(row + starts[0])) {
    EACH_COLUMN(c) values[c] = *(__global const Wide *)(row + starts[c]);
  } else {
    EACH_COLUMN(c) values[c] = load_wide(row + starts[c]);
  }
}

// Element i of alpha diag(A) x.
static inline T diagonal_term(T alpha, __global const In *a, Layout as, long member, __global const In *x,
                              Column x_column, long i) {
  if (is_zero(alpha)) return from_real(0);
  Layout diagonal = member_of(as, member);
  diagonal.below = diagonal.above = 0;  // the products take A without it
  return weighted(alpha, weighted(element(a, diagonal, i, i), read_in(x, row_at(x_column, i))));
}
