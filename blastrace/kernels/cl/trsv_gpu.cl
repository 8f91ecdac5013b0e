// x = the solution of a x = x, by substitution, for a lower triangle: dense, banded or packed. It goes BLOCK rows at a
// time, and SHARES items share each row's sum. Dimension 1 is the batch.
//
// RELAYED  whether each block has a group of its own, which waits for the unknowns of the blocks before it;
//          if not, one group takes them all

#define SHARES 4
#define BLOCK (GROUP / SHARES)
#define TERMS (BLOCK / SHARES)
#define STRIP 8

#if RELAYED
// A mailbox has a place for each row, and then a counter.
GROUP_KERNEL clear(__global T *mailboxes, Layout room) {
  if (get_global_id(0) < room.rows) mailboxes[member_of(room, get_group_id(1)).start + get_global_id(0)] = from_real(0);
}
#endif

// A warp reads 8 rows by 4 columns, which suits a transposed matrix as well as any other.
INLINE int own_row(void) { return get_local_id(0) % 8 + get_local_id(0) / (8 * SHARES) * 8; }
INLINE int own_col(int term) { return get_local_id(0) / 8 % SHARES + term * SHARES; }

// This item's elements of the square at (top, left). Where nothing may be read, they are the identity's.
INLINE void fetch(T *elements, __global const T *a, Layout as, long top, long left) {
  UNROLL for (int term = 0; term < TERMS; term++) {
    long i = top + own_row(), j = left + own_col(term);
    elements[term] = from_real(i == j);
    if (i < as.rows && i >= j + as.unit_diagonal && i - j <= as.below) elements[term] = a[position(as, i, j)];
  }
}

// An element beyond the band subtracts nothing, even where the unknown is infinite.
INLINE T without(T rest, T element, T unknown, int distance, int reach) {
  return distance <= reach ? minus_product(rest, element, unknown) : rest;
}

// The triangle on the diagonal, and what its rows' items tell each other.
typedef struct {
  T columns[BLOCK][BLOCK + 1], reciprocals[BLOCK], told[BLOCK];
  int is_unsafe;
} Triangle;

INLINE Real size_of(T a) { return fabs(real_part(a)) + fabs(imaginary_part(a)); }

// It is NaN wherever a product with it might lose digits that the quotient has.
INLINE T safe_reciprocal(T a) {
  return 0x1p-60f < size_of(a) && size_of(a) < 0x1p60f ? divided(from_real(1), a) : from_real(NAN);
}

// Gives the item with this row its unknown. Each unknown waits for the last, so this avoids what takes long: every
// item solves a whole strip for itself, and a quotient is a product with the reciprocal, corrected by its remainder.
// The result counts only if it is finite for all the items.
INLINE T solved_quickly(T rest, __local Triangle *triangle, int rows) {
  int row = get_local_id(0);
  for (int top = 0; top < rows; top += STRIP) {
    if (top <= row && row < top + STRIP) triangle->told[row] = rest;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (top <= row && row < BLOCK) {
      T strip[STRIP], own = rest;
      UNROLL for (int r = 0; r < STRIP; r++) strip[r] = triangle->told[top + r];
      UNROLL for (int k = 0; k < STRIP; k++) {
        __local const T *column = triangle->columns[top + k];
        T reciprocal = triangle->reciprocals[top + k], guess = multiply(strip[k], reciprocal);
        T unknown = multiply_add(minus_product(strip[k], column[top + k], guess), reciprocal, guess);
        UNROLL for (int r = 0; r < STRIP; r++) if (r > k) strip[r] = minus_product(strip[r], column[top + r], unknown);
        rest = minus_product(rest, column[row], unknown);
        own = row == top + k ? unknown : own;
      }
      rest = row < top + STRIP ? own : rest;
    }
  }
  return rest;
}

INLINE T solved_by_division(T rest, __local Triangle *triangle, int rows, int reach, bool unit_diagonal) {
  int row = get_local_id(0);
  for (int k = 0; k < rows; k++) {
    if (row == k) triangle->told[k] = rest = unit_diagonal ? rest : divided(rest, triangle->columns[k][k]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (k < row && row < rows) rest = without(rest, triangle->columns[k][row], triangle->told[k], row - k, reach);
  }
  return rest;
}

GROUP_KERNEL substitute(__global const T *a, Layout a_batch, __global T *x, Layout xs, __global T *mailboxes,
                        Layout room) {
  __local Triangle triangle;
  __local T known[BLOCK], shares[SHARES][BLOCK];
  Layout as = member_of(a_batch, get_group_id(1));
  x += member_of(xs, get_group_id(1)).start;
  int item = get_local_id(0);
  long first = 0, end = as.rows;
#if RELAYED
  // Blocks are handed out as groups start, so a group waits only for those that are running or done.
  __local int block;
  Mailbox mailbox = (Mailbox)(mailboxes + member_of(room, get_group_id(1)).start);
  if (item == 0) block = atomic_inc((volatile __global int *)(mailbox + as.rows * PARTS));
  barrier(CLK_LOCAL_MEM_FENCE);
  first = (long)block * BLOCK, end = first + 1;
#endif

  for (long top = first; top < end; top += BLOCK) {
    int rows = min(as.rows - top, (long)BLOCK);
    T elements[TERMS], rest = item < rows ? x[(top + item) * xs.row_stride] : from_real(0), share = from_real(0);
    fetch(elements, a, as, top, top);
    UNROLL for (int term = 0; term < TERMS; term++)
      triangle.columns[own_col(term)][own_row()] = conjugate_if(as.conjugated, elements[term]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < BLOCK) triangle.reciprocals[item] = safe_reciprocal(triangle.columns[item][item]);
    if (item == 0) triangle.is_unsafe = false;

    for (long left = max(top - as.below, 0L) / BLOCK * BLOCK; left < top; left += BLOCK) {
      fetch(elements, a, as, top, left);
#if RELAYED
      if (item < BLOCK) known[item] = received(mailbox, left + item);
#else
      if (item < BLOCK) known[item] = x[(left + item) * xs.row_stride];
#endif
      barrier(CLK_LOCAL_MEM_FENCE);
      int reach = min(as.below - (top - left), (long)BLOCK);
      UNROLL for (int term = 0; term < TERMS; term++) {
        T element = conjugate_if(as.conjugated, elements[term]);
        share = without(share, element, known[own_col(term)], own_row() - own_col(term), reach);
      }
      barrier(CLK_LOCAL_MEM_FENCE);
    }
    shares[own_col(0)][own_row()] = share;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < BLOCK && top > 0) UNROLL for (int n = 0; n < SHARES; n++) rest += shares[n][item];

    T unknown = solved_quickly(rest, &triangle, rows);
    if (item < rows && !isfinite(size_of(unknown))) atomic_or(&triangle.is_unsafe, true);
    barrier(CLK_LOCAL_MEM_FENCE);
    int careful_rows = triangle.is_unsafe ? rows : 0;
    rest = solved_by_division(rest, &triangle, careful_rows, min(as.below, (long)BLOCK), as.unit_diagonal);
    if (item < rows) {
      x[(top + item) * xs.row_stride] = unknown = careful_rows ? rest : unknown;
#if RELAYED
      post(mailbox, top + item, unknown);
#endif
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  }
}
