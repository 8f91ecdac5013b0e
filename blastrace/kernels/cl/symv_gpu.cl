// The product with a symmetric or Hermitian matrix, less its diagonal, in one pass. It follows matvec.cl.
//
// A group reads one square of the stored triangle, and multiplies both it and its mirror image. Slice s of y is the
// sum over the columns of square s, and add_slices has to follow. Dimension 0 counts the squares of a side, and
// dimension 1 how many further, round the end, the other side's is. Dimension 2 is the batch.

#define SIDE (TEAM * LANES)

// The stored part of a square, in numbers small enough for quick tests.
typedef struct {
  int rows, cols, below, above;
} Square;

INLINE bool has_element(Square square, int i, int j) {
  return (i < square.rows) & (j < square.cols) & (i - j <= square.below) & (j - i <= square.above);
}

GROUP_KERNEL mirror_squares(T alpha, Cell alpha_cell, __global const In *a, Layout as, __global const In *x, Layout xs,
                            __global T *slices, Layout room) {
  __local Lanes team_sums[GROUP];
  __local T item_dots[SIDE][TEAM + 1];
  alpha = scalar(alpha, alpha_cell);
  uint squares = get_num_groups(0), one = get_group_id(0), other = (one + (uint)get_group_id(1)) % squares;
  bool is_repeat = 2 * get_group_id(1) == squares && other < one, is_lower = as.above < 0;
  bool is_idle = is_repeat || is_zero(alpha);  // PoCL miscompiles a return ahead of the barrier
  long side = SIDE, member = get_group_id(2);
  long top = side * (is_lower ? max(one, other) : min(one, other)), left = side * (one + other) - top;
  Square square = {is_idle ? 0 : min(as.rows - top, side), min(as.cols - left, side),
                   min(as.below - (top - left), side), min(as.above + (top - left), side)};
  int item = get_local_id(0), place = item % TEAM, row = place * LANES, first_col = item / TEAM * COLUMNS;
  long i = top + row, j = left + first_col, starts[COLUMNS];
  Column x_column = column_of(xs, member, 0), shared = shared_rows(as, member, j, as.cols, starts);

  Wide values[COLUMNS];
  if (is_whole(shared, i) && !is_idle) {
    load_columns(a + i, as, starts, values);
  } else {
    EACH_COLUMN(c) {
      Lanes lanes = {(Wide)0};
      EACH_LANE(lane) if (has_element(square, row + lane, first_col + c)) lanes.lane[lane] = a[starts[c] + i + lane];
      values[c] = lanes.wide;
    }
  }
  Lanes sums = {(Wide)0}, row_factors = {is_idle ? (Wide)0 : load(x, x_column, i)};
  EACH_COLUMN(c) {
    Lanes column = {values[c]};
    T factor = is_idle ? from_real(0) : x[row_at(x_column, min(j + c, as.cols - 1))], dot = from_real(0);
    // An element that is not stored adds nothing, even where its factor is infinite.
    EACH_LANE(lane) if (has_element(square, row + lane, first_col + c)) {
      sums.lane[lane] = multiply_add(column.lane[lane], factor, sums.lane[lane]);
      dot = multiply_add(conjugate_if(as.structure == HERMITIAN, column.lane[lane]), row_factors.lane[lane], dot);
    }
    item_dots[first_col + c][place] = dot;
  }
  team_sums[item].wide = sums.wide;
  barrier(CLK_LOCAL_MEM_FENCE);

  if (item >= SIDE || is_repeat) return;
  T row_sum = from_real(0), dot = from_real(0);
  UNROLL for (int team = 0; team < TEAMS; team++) row_sum += team_sums[team * TEAM + item / LANES].lane[item % LANES];
  UNROLL for (int n = 0; n < TEAM; n++) dot += item_dots[item][n];
  slices += member_of(room, member).start;
  if (top == left) row_sum += dot;
  else if (left + item < as.rows) slices[left + item + top / SIDE * room.col_stride] = weighted(alpha, dot);
  if (top + item < as.rows) slices[top + item + left / SIDE * room.col_stride] = weighted(alpha, row_sum);
}
