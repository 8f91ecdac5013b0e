// Products of a vector with the stored elements of a matrix whose columns are contiguous: dense, banded or packed.
//
// The sum is cut into slices of `depth` terms, and slice s goes to column s of y. Dimension 0 counts pieces of y,
// dimension 1 slices and dimension 2 the batch.
//
// TEAM     the items of a group that work side by side down a column
// COLUMNS  how many columns a team reads at once
// STRIP    the Wides of y that an item of combine_columns sums; it is 1 unless TEAM is

#define TEAMS (GROUP / TEAM)
#define EACH_COLUMN(c) UNROLL for (int c = 0; c < COLUMNS; c++)
#define PRODUCT_PARAMETERS \
  T alpha, Cell alpha_cell, __global const In *a, Layout as, __global const In *x, Layout xs, T beta, \
      Cell beta_cell, __global Out *y, Layout ys, long depth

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

// An element that is not stored adds nothing, even where its factor is infinite.
static inline Wide stored_product(__global const In *a, Column column, long i, Wide factors) {
  return stored_lanes(column, i) ? wide_multiply(factors, load(a, column, i)) : (Wide)0;
}

// y = alpha A x + beta y. The teams of a group share its rows and take turns at the columns.
GROUP_KERNEL combine_columns(PRODUCT_PARAMETERS) {
  __local Lanes team_sums[GROUP];
  alpha = scalar(alpha, alpha_cell), beta = scalar(beta, beta_cell);
  long slice = get_group_id(1), member = get_group_id(2), group_top = get_group_id(0) * (long)(TEAM * STRIP * LANES);
  int item = get_local_id(0), team = item / TEAM;
  long top = group_top + item % TEAM * LANES, bottom = min(top + STRIP * LANES, as.rows);
  long first = max(slice * depth, group_top - as.below);
  long end = is_zero(alpha) ? 0 : min(min((slice + 1) * depth, as.cols), bottom + as.above);
  Column x_column = column_of(xs, member, 0), y_column = column_of(ys, member, slice);

  Wide sums[STRIP];
#define SUM_AT(i) sums[(ulong)((i) - top) / LANES % STRIP]
  for (long i = top; i < min(top + STRIP * LANES, max(bottom, top + 1)); i += LANES) SUM_AT(i) = 0;
  for (long j = first + team * COLUMNS; j < end; j += TEAMS * COLUMNS) {
    long starts[COLUMNS];
    Column shared = shared_rows(as, member, j, end, starts);
    Wide factors[COLUMNS], values[COLUMNS];
    EACH_COLUMN(c) factors[c] = spread(read_in(x, row_at(x_column, min(j + c, end - 1))));
    long last = min(bottom, j + COLUMNS + as.below);
    for (long i = max(top, (j - as.above) / LANES * LANES); i < last; i += LANES) {
      Wide sum = SUM_AT(i);
      if (is_whole(shared, i)) {
        load_columns(a + i, as, starts, values);
        EACH_COLUMN(c) sum = wide_multiply_add(factors[c], wide_conjugate_if(as.conjugated, values[c]), sum);
      } else {
        for (long k = j; k < min(j + COLUMNS, end); k++) {
          sum += stored_product(a, column_of(as, member, k), i, spread(read_in(x, row_at(x_column, k))));
        }
      }
      SUM_AT(i) = sum;
    }
  }

#if TEAMS > 1
  team_sums[item].wide = sums[0];
  group_barrier();
  if (team > 0) return;
  for (int other = 1; other < TEAMS; other++) sums[0] += team_sums[item + other * TEAM].wide;
#endif
  for (long i = top; i < bottom; i += LANES) {
    Lanes lanes = {SUM_AT(i)};
    EACH_LANE(lane) {
      if (i + lane < bottom) update(y, row_at(y_column, i + lane), alpha, weighted(alpha, lanes.lane[lane]), beta);
    }
  }
}

// y = alpha A^T x + beta y. Each team has its own columns.
GROUP_KERNEL dot_columns(PRODUCT_PARAMETERS) {
  __local T item_sums[COLUMNS][GROUP];
  alpha = scalar(alpha, alpha_cell), beta = scalar(beta, beta_cell);
  long slice = get_group_id(1), member = get_group_id(2);
  int item = get_local_id(0), place = item % TEAM;
  long j = (get_group_id(0) * (long)TEAMS + item / TEAM) * COLUMNS, starts[COLUMNS];
  long first = max(slice * depth, (j - as.above) / LANES * LANES);
  long end = is_zero(alpha) || j >= as.cols ? 0 : min(min((slice + 1) * depth, as.rows), j + COLUMNS + as.below);
  Column x_column = column_of(xs, member, 0), y_column = column_of(ys, member, slice);
  Column shared = shared_rows(as, member, j, as.cols, starts);

  Wide sums[COLUMNS], values[COLUMNS];
  EACH_COLUMN(c) sums[c] = 0;
  for (long i = first + place * LANES; i < end; i += TEAM * LANES) {
    if (is_whole(shared, i)) {
      load_columns(a + i, as, starts, values);
      Wide factors = load(x, x_column, i);
      EACH_COLUMN(c) sums[c] = wide_multiply_add(factors, wide_conjugate_if(as.conjugated, values[c]), sums[c]);
    } else {
      Wide factors = load(x, x_column, i);
      for (int k = 0; k < COLUMNS && j + k < as.cols; k++) {
        Wide product = stored_product(a, column_of(as, member, j + k), i, factors);
        EACH_COLUMN(c) if (c == k) sums[c] += product;  // a constant index keeps the sums in registers
      }
    }
  }

  EACH_COLUMN(c) item_sums[c][item] = sum_of_lanes(sums[c]);
  for (int distance = TEAM / 2; distance > 0; distance /= 2) {
    group_barrier();
    if (place < distance) EACH_COLUMN(c) item_sums[c][item] += item_sums[c][item + distance];
  }
  group_barrier();
  for (int c = place; c < COLUMNS && j + c < as.cols; c += TEAM) {
    update(y, row_at(y_column, j + c), alpha, weighted(alpha, item_sums[c][item - place]), beta);
  }
}

// y = the sum of the slices + beta y, and for a structured matrix + alpha diag(A) x. Here x may be y.
// A group takes `span` rows, and its teams take turns at the slices. Dimension 1 is the batch.
GROUP_KERNEL add_slices(T alpha, Cell alpha_cell, __global const In *a, Layout as, __global const In *x, Layout xs,
                        T beta, Cell beta_cell, __global Out *y, Layout ys, __global const T *slices, Layout room,
                        long span) {
  __local T team_sums[GROUP];
  alpha = scalar(alpha, alpha_cell), beta = scalar(beta, beta_cell);
  long member = get_group_id(1), first = get_group_id(0) * span;
  int item = get_local_id(0), team = item / TEAM;
  Column x_column = column_of(xs, member, 0), y_column = column_of(ys, member, 0);
  slices += member_of(room, member).start;
  for (long top = first; top < min(first + span, ys.rows); top += TEAM) {
    long i = top + item % TEAM;
    T sum = from_real(0);
    if (team == 0 && i < ys.rows && as.structure != GENERAL && !is_zero(alpha)) {
      sum = read_in(x, row_at(x_column, i));
      sum = weighted(alpha, weighted(element(a, member_of(as, member), i, i), sum));
    }
    long count = i < ys.rows ? room.cols : 0;
#pragma unroll 8
    for (long slice = team; slice < count; slice += TEAMS) sum += slices[i + slice * room.col_stride];
#if TEAMS > 1
    team_sums[item] = sum;
    group_barrier();
    if (team == 0) for (int other = 1; other < TEAMS; other++) sum += team_sums[item + other * TEAM];
    group_barrier();
#endif
    if (team == 0 && i < ys.rows) update(y, row_at(y_column, i), alpha, sum, beta);
  }
}
