// Products of a vector with the stored elements of a matrix whose columns are contiguous: dense, banded or packed.
//
// The sum is cut into slices of `depth` terms, and slice s goes to column s of y. Dimension 0 counts pieces of y,
// dimension 1 slices and dimension 2 the batch.
//
// STRIP  the Wides of y that an item of combine_columns sums; it is 1 unless TEAM is

#define PRODUCT_PARAMETERS \
  T alpha, Cell alpha_cell, __global const In *a, Layout as, __global const In *x, Layout xs, T beta, \
      Cell beta_cell, __global Out *y, Layout ys, long depth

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
    if (team == 0 && i < ys.rows && as.structure != GENERAL) sum = diagonal_term(alpha, a, as, member, x, x_column, i);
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
