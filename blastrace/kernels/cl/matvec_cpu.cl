// A CPU's products and solves with a banded, symmetric or triangular matrix, after stripe_cpu.cl.
//
// For a product, workers take turns at runs of `depth` columns, and each adds into a window of its own. Then either
// each writes its own rows of y, for which it took `overlap` more columns on each side of its one run, or a second
// launch adds up the windows. Dimension 1 is the batch. A layout that has a structure arrives without its diagonal.

typedef struct {
  long workers, depth, overlap;
} Sharing;

typedef struct {
  long top, bottom;
} Window;

// It covers the worker's columns and their rows.
INLINE Window window_of(Layout m, long worker, Sharing sharing) {
  long first = worker * sharing.depth - sharing.overlap, end = m.cols;
  if (sharing.workers * sharing.depth >= m.cols) end = lesser(first + sharing.depth + 2 * sharing.overlap, end);
  long bottom = lesser(end + greater(m.below, 0), greater(m.rows, m.cols));
  return (Window){greater(first - greater(m.above, 0), 0) & -LANES, pieces(bottom, LANES) * LANES};
}

OUTLINE void fill_window(__global T *window, long top, long bottom, __global const T *x, Column column) {
  for (long i = top; i < bottom; i += LANES) store_wide(window + (i - top), load(x, column, i));
}

INLINE T diagonal_times(const Pass *pass, long j, T factor) {
  if (pass->layout.unit_diagonal) return factor;
  T entry = conjugate_if(pass->layout.conjugated, pass->data[position(pass->layout, j, j)]);
  return weighted(pass->layout.structure == HERMITIAN ? from_real(real_part(entry)) : entry, factor);
}

INLINE void add_columns(const Pass *pass, long first, long end) {
  bool is_general = pass->layout.structure == GENERAL;
  for (long j = first; j < end; j += COLUMNS) {
    int count = lesser(end - j, COLUMNS);
    T weights[COLUMNS], dots[COLUMNS];
    EACH_COLUMN(c) weights[c] = c < count ? pass->x[j + c - pass->window_top] : from_real(0);
    take_stripe(pass, j, count, 0, pass->layout.rows, weights, dots);
    EACH_COLUMN(c) {
      if (c >= count) continue;
      T sum = DOTS ? dots[c] : from_real(0);
      if (!is_general) sum += diagonal_times(pass, j + c, weights[c]);
      if (DOTS || !is_general) pass->y[j + c - pass->window_top] += sum;
    }
  }
}

// y = alpha times the sum of these workers' windows + beta y, in at most SPAN rows.
INLINE void write_rows(long top, long bottom, long first_worker, long end_worker, Sharing sharing, T alpha, Layout as,
                       __global const T *sums, Layout room, T beta, __global T *y, Layout ys) {
  if (is_zero(alpha) && is_one(beta)) return;
  long member = get_group_id(1);
  Wide totals[SPAN / LANES];
  for (long i = top; i < bottom; i += LANES) totals[(i - top) / LANES] = 0;
  for (long worker = first_worker; worker < end_worker && !is_zero(alpha); worker++) {
    Window window = window_of(as, worker, sharing);
    __global const T *own = sums + column_of(room, member, worker).start;
    for (long i = greater(top, window.top); i < lesser(bottom, window.bottom); i += LANES) {
      totals[(i - top) / LANES] += load_wide(own + (i - window.top));
    }
  }
  Column column = column_of(ys, member, 0);
  for (long i = top; i < bottom; i += LANES) {
    Wide sum = is_zero(alpha) ? (Wide)0 : wide_weighted(alpha, totals[(i - top) / LANES]);
    if (!is_zero(beta)) sum += wide_weighted(beta, load(y, column, i));
    store(y, column, i, sum);
  }
}

GROUP_KERNEL fill_windows(T alpha, Cell alpha_cell, __global const T *a, Layout as, __global const T *x, Layout xs,
                          T beta, Cell beta_cell, __global T *y, Layout ys, __global T *inputs, Layout room,
                          __global T *sums, Layout same_room, long depth, long overlap, long writes_y) {
  alpha = scalar(alpha, alpha_cell), beta = scalar(beta, beta_cell);
  long worker = get_group_id(0), member = get_group_id(1), own = column_of(room, member, worker).start;
  Sharing sharing = {room.cols, depth, overlap};
  if (!is_zero(alpha)) {
    Window window = window_of(as, worker, sharing);
    Pass pass = start_pass(a, as, member, window.top, inputs + own, sums + own);
    fill_window(pass.x, window.top, window.bottom, x, column_of(xs, member, 0));
    for (long i = 0; i < window.bottom - window.top; i += LANES) store_wide(pass.y + i, (Wide)0);
    for (long run = worker * depth; run < as.cols; run += sharing.workers * depth) {
      add_columns(&pass, greater(run - overlap, 0), lesser(run + depth + overlap, as.cols));
    }
  }
  if (!writes_y) return;
  long end = worker == sharing.workers - 1 ? ys.rows : lesser((worker + 1) * depth, ys.rows);
  for (long top = worker * depth; top < end; top += SPAN) {
    write_rows(top, lesser(top + SPAN, end), worker, worker + 1, sharing, alpha, as, sums, room, beta, y, ys);
  }
}

// A group takes SPAN rows.
GROUP_KERNEL add_windows(T alpha, Cell alpha_cell, __global const T *a, Layout as, __global const T *sums, Layout room,
                         T beta, Cell beta_cell, __global T *y, Layout ys, long depth) {
  alpha = scalar(alpha, alpha_cell), beta = scalar(beta, beta_cell);
  long top = get_group_id(0) * SPAN;
  Sharing sharing = {room.cols, depth, 0};
  write_rows(top, lesser(top + SPAN, ys.rows), 0, sharing.workers, sharing, alpha, as, sums, room, beta, y, ys);
}

// Solves for a stripe's own unknowns. With DOTS the system is the transpose of what is stored.
INLINE void solve_corner(const Pass *pass, long j, int count, bool forwards, __global T *unknowns) {
  const Layout *m = &pass->layout;
  for (int turn = 0; turn < count; turn++) {
    int c = forwards ? turn : count - 1 - turn;
    T rest = unknowns[c];
    for (int known = forwards ? 0 : c + 1; known < (forwards ? c : count); known++) {
      long row = j + (DOTS ? known : c), col = j + (DOTS ? c : known);
      if (!is_stored(*m, row, col)) continue;
      rest = multiply_add(-conjugate_if(m->conjugated, pass->data[position(*m, row, col)]), unknowns[known], rest);
    }
    if (!m->unit_diagonal) rest = quotient(rest, conjugate_if(m->conjugated, pass->data[position(*m, j + c, j + c)]));
    unknowns[c] = rest;
  }
}

// x = the solution of A x = x, or with DOTS of A^T x = x, by one worker for each member of the batch.
GROUP_KERNEL substitute(__global const T *a, Layout as, __global T *x, Layout xs, __global T *window, Layout room) {
  long member = get_group_id(1), n = as.rows;
  window += member_of(room, member).start;
  Pass pass = start_pass(a, as, member, 0, window, window);
  Column column = column_of(xs, member, 0);
  fill_window(window, 0, n, x, column);

  bool lower = as.below > 0, forwards = lower != DOTS;
  if (!forwards) pass.ahead = -pass.ahead;
  for (long turn = 0, stripes = pieces(n, COLUMNS); turn < stripes; turn++) {
    long j = (forwards ? turn : stripes - 1 - turn) * COLUMNS;
    int count = lesser(n - j, COLUMNS);
    long top = lower ? j + count : 0, bottom = lower ? n : j;
    T weights[COLUMNS] = {0}, dots[COLUMNS];
    if (DOTS) {
      take_stripe(&pass, j, count, top, bottom, weights, dots);
      EACH_COLUMN(c) if (c < count) window[j + c] -= dots[c];
    }
    solve_corner(&pass, j, count, forwards, window + j);
    if (COMBINES) {
      EACH_COLUMN(c) if (c < count) weights[c] = -window[j + c];
      take_stripe(&pass, j, count, top, bottom, weights, dots);
    }
  }
  for (long i = 0; i < n; i += LANES) store(x, column, i, load_wide(window + i));
}
