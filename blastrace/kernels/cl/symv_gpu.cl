// y = alpha A x + beta y for a symmetric or Hermitian A, in one pass. It follows teams.cl and mailbox.cl.
//
// A group reads one square of the stored triangle, and posts the products of both it and its mirror image. Slice s of
// the mailbox gets the sums over the columns of square s. Dimension 0 counts the squares of a side, and the `offset`
// how many further, round the end, the other side's is. Dimension 1 counts offsets from `first_offset` on.
//
// The groups whose offset is past half a side collect the slices, and leave the mailbox zero. Dimension 2 is the batch.

#define SIDE (TEAM * LANES)

// The part of a square that is stored off the diagonal, in numbers small enough for quick tests.
typedef struct {
  int rows, cols, below, above;
} Square;

INLINE bool has_element(Square square, int i, int j) {
  return (i < square.rows) & (j < square.cols) & (i - j <= square.below) & (j - i <= square.above);
}

// This item's share of the products of the square at (top, left). It returns the sums along its rows, and leaves those
// down its columns in item_dots.
INLINE Wide multiplied(__global const In *a, Layout as, __global const In *x, Column x_column, long top, long left,
                       __local T (*item_dots)[TEAM + 1]) {
  long side = SIDE;
  Square square = {min(as.rows - top, side), min(as.cols - left, side), min(as.below - (top - left), side),
                   min(as.above + (top - left), side)};
  int place = get_local_id(0) % TEAM, row = place * LANES, first_col = get_local_id(0) / TEAM * COLUMNS;
  long i = top + row, j = left + first_col, starts[COLUMNS];

  Wide values[COLUMNS];
  if (is_whole(shared_rows(as, get_group_id(2), j, as.cols, starts), i)) {
    load_columns(a + i, as, starts, values);
  } else {
    EACH_COLUMN(c) {
      Lanes lanes = {(Wide)0};
      EACH_LANE(lane) if (has_element(square, row + lane, first_col + c)) lanes.lane[lane] = a[starts[c] + i + lane];
      values[c] = lanes.wide;
    }
  }
  Lanes sums = {(Wide)0}, row_factors = {load(x, x_column, i)};
  EACH_COLUMN(c) {
    Lanes column = {values[c]};
    T factor = x[row_at(x_column, left + min(first_col + c, square.cols - 1))], dot = from_real(0);
    // An element that is not stored adds nothing, even where its factor is infinite.
    EACH_LANE(lane) if (has_element(square, row + lane, first_col + c)) {
      sums.lane[lane] = multiply_add(column.lane[lane], factor, sums.lane[lane]);
      dot = multiply_add(conjugate_if(as.structure == HERMITIAN, column.lane[lane]), row_factors.lane[lane], dot);
    }
    item_dots[first_col + c][place] = dot;
  }
  return sums.wide;
}

// This item's share of the sum of the slices, from row `top` on.
INLINE Wide collected(Mailbox mailbox, Layout room, long top) {
  Wide sum = 0;
  for (long slice = get_local_id(0) / TEAM; slice < room.cols; slice += TEAMS) {
    long i = top + get_local_id(0) % TEAM * LANES + slice * room.col_stride;
    sum += received(mailbox, i);
    *places_from(mailbox, i) = (WideBits)0;
  }
  return sum;
}

GROUP_KERNEL mirror_squares(T alpha, Cell alpha_cell, __global const In *a, Layout as, __global const In *x, Layout xs,
                            T beta, Cell beta_cell, __global Out *y, Layout ys, __global T *mailboxes, Layout room,
                            long first_offset) {
  __local Lanes team_sums[GROUP];
  __local T item_dots[SIDE][TEAM + 1];
  alpha = scalar(alpha, alpha_cell);
  uint squares = get_num_groups(0), offset = first_offset + get_group_id(1);
  bool collects = 2 * offset > squares, is_lower = as.above < 0;
  uint one = get_group_id(0), other = collects ? one : (one + offset) % squares;
  bool is_repeat = 2 * offset == squares && other < one;
  bool multiplies = !collects && !is_repeat && !is_zero(alpha);
  long side = SIDE, member = get_group_id(2);
  long top = side * (is_lower ? max(one, other) : min(one, other)), left = side * (one + other) - top;
  Column x_column = column_of(xs, member, 0);
  Mailbox mailbox = (Mailbox)(mailboxes + member_of(room, member).start);

  int item = get_local_id(0);
  Wide sums = 0;
  if (multiplies) sums = multiplied(a, as, x, x_column, top, left, item_dots);
  else if (collects && !is_zero(alpha)) sums = collected(mailbox, room, top);
  team_sums[item].wide = sums;
  barrier(CLK_LOCAL_MEM_FENCE);

  if (item >= SIDE) return;
  T row_sum = from_real(0), dot = from_real(0);
  UNROLL for (int team = 0; team < TEAMS; team++) row_sum += team_sums[team * TEAM + item / LANES].lane[item % LANES];
  if (multiplies) {
    UNROLL for (int n = 0; n < TEAM; n++) dot += item_dots[item][n];
    if (top == left) row_sum += dot;
    else post(mailbox, left + item + top / SIDE * room.col_stride, weighted(alpha, dot));
    post(mailbox, top + item + left / SIDE * room.col_stride, weighted(alpha, row_sum));
  } else if (collects && top + item < as.rows) {
    row_sum += diagonal_term(alpha, a, as, member, x, x_column, top + item);
    update(y, row_at(column_of(ys, member, 0), top + item), alpha, row_sum, scalar(beta, beta_cell));
  }
}
