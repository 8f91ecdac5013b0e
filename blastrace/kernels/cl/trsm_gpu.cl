// b = the solution of a x = b, by substitution, for a lower triangle of at most ROWS rows. With `scale`, b is first
// multiplied by alpha. A group keeps SPAN columns of b in its registers. Dimension 1 is the batch.
//
// A team has an item for each of those columns, and the TEAMS teams take turns at the strips of rows, STRIPS each. In
// every step one team solves its strip, and then all subtract it from their later ones.

#define STRIP 8
#define SPAN (GROUP / TEAMS)
#define ROWS (TEAMS * STRIPS * STRIP)
#define SHARE (ROWS * STRIP / GROUP)
#define EACH_ROW(r) UNROLL for (int r = 0; r < STRIP; r++)

// The triangle's columns of one step. The padding staggers the banks.
typedef struct __attribute__((aligned(16))) {
  T at[STRIP][ROWS + 16 / sizeof(T)];
} Panel;

INLINE int panel_col(void) { return get_local_id(0) % STRIP; }
INLINE int panel_row(int n) { return (n * GROUP + get_local_id(0)) / STRIP; }

// This item's share of the panel that starts at column `left`. Where nothing may be read, it is the identity's.
INLINE void fetch(T *share, __global const T *a, Layout as, int left) {
  UNROLL for (int n = 0; n < SHARE; n++) {
    int i = panel_row(n), j = left + panel_col();
    share[n] = from_real(i == j);
    if (i < as.rows && i >= j + as.unit_diagonal) share[n] = a[as.start + i * as.row_stride + j * as.col_stride];
  }
}

INLINE void stash(const T *share, bool conjugated, __local Panel *panel) {
  UNROLL for (int n = 0; n < SHARE; n++) panel->at[panel_col()][panel_row(n)] = conjugate_if(conjugated, share[n]);
}

INLINE void solve_strip(T *strip, __local const Panel *panel, int top, bool unit_diagonal) {
  EACH_ROW(k) {
    if (!unit_diagonal) strip[k] = divided(strip[k], panel->at[k][top + k]);
    EACH_ROW(r) if (r > k) strip[r] = minus_product(strip[r], panel->at[k][top + r], strip[k]);
  }
}

INLINE void subtract(T *strip, __local const Panel *panel, int top, const T *known) {
  EACH_ROW(k) EACH_ROW(r) strip[r] = minus_product(strip[r], panel->at[k][top + r], known[k]);
}

GROUP_KERNEL substitute(T alpha, Cell alpha_cell, long scale, __global const T *a, Layout a_batch, __global T *b,
                        Layout bs) {
  __local Panel panels[2];  // one is filled while the other is read
  __local T solved[STRIP][SPAN];
  Layout as = member_of(a_batch, get_group_id(1));
  T factor = scalar(alpha, alpha_cell);
  int team = get_local_id(0) / SPAN, place = get_local_id(0) % SPAN;
  long col = get_group_id(0) * (long)SPAN + place;
  int own_rows = col < bs.cols ? bs.rows : 0, order = is_zero(factor) ? 0 : bs.rows;
  b += position(member_of(bs, get_group_id(1)), 0, min(col, bs.cols - 1));
  for (int i = team; is_zero(factor) && i < own_rows; i += TEAMS) b[i * bs.row_stride] = from_real(0);

  T strips[STRIPS][STRIP], share[SHARE];
  UNROLL for (int s = 0; s < STRIPS; s++) EACH_ROW(r) {
    int i = (s * TEAMS + team) * STRIP + r;
    strips[s][r] = i < min(own_rows, order) ? b[i * bs.row_stride] : from_real(1);
  }
  if (order) {
    fetch(share, a, as, 0);
    stash(share, as.conjugated, &panels[0]);
  }
  if (scale) UNROLL for (int s = 0; s < STRIPS; s++) EACH_ROW(r) strips[s][r] = scaled(factor, strips[s][r]);

  for (int step = 0; step * STRIP < order; step++) {
    __local const Panel *panel = &panels[step % 2];
    int top = step * STRIP, owner = step % TEAMS, own_top = top + (team - owner) * STRIP;
    fetch(share, a, as, top + STRIP);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (team == owner) {
      solve_strip(strips[0], panel, top, as.unit_diagonal);
      EACH_ROW(r) solved[r][place] = strips[0][r];
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    T known[STRIP];
    EACH_ROW(r) known[r] = solved[r][place];
    if (team == owner) EACH_ROW(r) if (top + r < own_rows) b[(top + r) * bs.row_stride] = known[r];
    UNROLL for (int s = 0; s < STRIPS; s++) {
      int strip_top = own_top + s * TEAMS * STRIP;
      if (top < strip_top && strip_top < order) subtract(strips[s], panel, strip_top, known);
    }
    stash(share, as.conjugated, &panels[(step + 1) % 2]);
    // Each team's next strip moves to the front, since only constant indices keep an array in registers.
    if (owner == TEAMS - 1) UNROLL for (int s = 1; s < STRIPS; s++) EACH_ROW(r) strips[s - 1][r] = strips[s][r];
  }
}
