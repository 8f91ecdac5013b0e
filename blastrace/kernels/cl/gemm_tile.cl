// What the GPU GEMMs share: which tile of d a work-group makes, and how it writes it.
//
// TILE_M, TILE_N  the tile, which lies in the registers of a group's items
// ITEM_M, ITEM_N  an item's part of it
// TILE_K          how far along k one step of the product goes
// OUT_RUN         the neighbours in a column of d that one store writes; above 1, d is full and aligned
//
// The second factor arrives transposed, so a and b are treated alike: each has a row for every row or column of d,
// and k columns. A long k may be cut into slices, each with a member of d to itself.

#define SUMS (ITEM_M * ITEM_N)
#define BAND 8  // tiles in a column before the next column starts, so that groups running together share the cache

#define PRODUCT_PARAMETERS \
  T alpha, Cell alpha_cell, __global const In *a_data, Layout a, __global const In *b_data, Layout b, T beta, \
      Cell beta_cell, __global const Out *c_data, Layout c, __global Out *d_data, Layout d, long slices

// Each kernel says where in the tile this item's sums lie, and how to store OUT_RUN of them.
INLINE int row_of(int sum);
INLINE int col_of(int sum);
INLINE void write_run(__global Out *place, const T *values);

typedef struct {
  long row, col;          // of its first element in d
  uint member, d_member;  // of a and b, and of d
  long first_k, end_k;    // first_k is a multiple of TILE_K, and so is end_k unless it is k
} Tile;

INLINE Tile find_tile(uint number, Layout a, Layout b, Layout d, uint slices) {
  uint down = pieces(d.rows, TILE_M), across = pieces(d.cols, TILE_N);
  uint d_member = number / (down * across), place = number % (down * across);

  // With a triangular factor the longest products start first, or the device would idle at the end.
  uint band = a.structure == TRIANGULAR ? 1 : b.structure == TRIANGULAR ? down : BAND;
  bool backwards = a.structure == TRIANGULAR ? a.above < a.below : b.structure == TRIANGULAR && b.above < b.below;
  if (backwards) place = down * across - 1 - place;
  uint top = place / (band * across) * band, height = min(band, down - top), within = place - top * across;
  Tile tile = {(long)(top + within % height) * TILE_M, (long)(within / height) * TILE_N, d_member / slices, d_member};

  long first = 0, end = a.cols;
  if (a.structure == TRIANGULAR) first = max(first, tile.row - a.below), end = min(end, tile.row + TILE_M + a.above);
  if (b.structure == TRIANGULAR) first = max(first, tile.col - b.below), end = min(end, tile.col + TILE_N + b.above);
  long first_step = first / TILE_K, end_step = pieces(end, TILE_K);
  if (slices > 1) {
    long steps = pieces(pieces(a.cols, TILE_K), slices), slice = d_member % slices;
    first_step = max(first_step, slice * steps), end_step = min(end_step, (slice + 1) * steps);
  }
  tile.first_k = first_step * TILE_K;
  tile.end_k = min(end_step * TILE_K, a.cols);
  return tile;
}

// Whether the tile lies outside d's triangle, or this is Netlib's quick return.
INLINE bool is_idle(Tile tile, bool has_product, T beta, __global const Out *c_data, Layout c,
                    __global const Out *d_data, Layout d) {
  bool in_place = c_data + member_of(c, tile.d_member).start == d_data + member_of(d, tile.d_member).start &&
                  c.row_stride == d.row_stride && c.col_stride == d.col_stride;
  bool outside = tile.row - (tile.col + TILE_N - 1) > d.below || tile.col - (tile.row + TILE_M - 1) > d.above;
  return outside || (!has_product && is_one(beta) && in_place);
}

// The part of a tile that d stores, in numbers small enough for quick tests.
typedef struct {
  int rows, cols, below, above;
  int diagonal;  // of a Hermitian d, where j - i is this
} Window;

INLINE Window window_of(Tile tile, Layout d) {
  long skew = tile.row - tile.col, reach = TILE_M + TILE_N;
  Window window = {min(d.rows - tile.row, reach), min(d.cols - tile.col, reach), clamp(d.below - skew, -reach, reach),
                   clamp(d.above + skew, -reach, reach),
                   d.structure == HERMITIAN ? clamp(skew, -reach, reach) : reach};
  return window;
}

INLINE bool is_inside(Window window, int i, int j) {
  bool in_triangle = OUT_RUN > 1 ? true : (i - j <= window.below) & (j - i <= window.above);
  return (i < window.rows) & (j < window.cols) & in_triangle;
}

INLINE bool is_whole(Window window) {
  bool has_diagonal = -TILE_M < window.diagonal && window.diagonal < TILE_N;
  return is_inside(window, TILE_M - 1, 0) && is_inside(window, 0, TILE_N - 1) && !has_diagonal;
}

INLINE T real_if_diagonal(Window window, int i, int j, T value) {
  return j - i == window.diagonal ? from_real(real_part(value)) : value;
}

// Where the tile's element (i, j) lies in c or d.
INLINE long offset_in(Layout m, Tile tile, int i, int j) {
  long step = OUT_RUN > 1 ? 1 : m.row_stride;
  return member_of(m, tile.d_member).start + (tile.row + i) * step + (tile.col + j) * m.col_stride;
}

INLINE void add_c(const bool whole, Tile tile, Window window, T *sums, T beta, __global const Out *c_data, Layout c) {
  UNROLL for (int sum = 0; sum < SUMS; sum++) {
    int first = sum - sum % OUT_RUN, i = row_of(first), j = col_of(first);
    T old = from_real(0);
    if (whole || is_inside(window, i, j)) old = read_out(c_data, offset_in(c, tile, i, j) + sum % OUT_RUN);
    sums[sum] += scaled(beta, whole ? old : real_if_diagonal(window, i, j, old));
  }
}

// sums = alpha sums + beta c. All of c is read before anything is written, which lets the reads overlap. Few can if
// each has a test of its own, so a tile that needs none has its own copy of the loop.
INLINE void apply_scalars(Tile tile, Window window, T alpha, T *sums, T beta, __global const Out *c_data, Layout c) {
  T factor = tile.first_k < tile.end_k ? alpha : from_real(1);
  UNROLL for (int sum = 0; sum < SUMS; sum++) sums[sum] = scaled(factor, sums[sum]);
  if (is_zero(beta)) return;
  if (is_whole(window)) add_c(true, tile, window, sums, beta, c_data, c);
  else add_c(false, tile, window, sums, beta, c_data, c);
}

// d = alpha sums + beta c
INLINE void write_tile(Tile tile, T alpha, T *sums, T beta, __global const Out *c_data, Layout c,
                       __global Out *d_data, Layout d) {
  Window window = window_of(tile, d);
  apply_scalars(tile, window, alpha, sums, beta, c_data, c);
  UNROLL for (int sum = 0; sum < SUMS; sum += OUT_RUN) {
    int i = row_of(sum), j = col_of(sum);
    sums[sum] = real_if_diagonal(window, i, j, sums[sum]);
    if (is_inside(window, i, j)) write_run(d_data + offset_in(d, tile, i, j), sums + sum);
  }
}
