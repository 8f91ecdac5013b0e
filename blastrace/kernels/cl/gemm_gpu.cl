// The portable GPU GEMM: d = alpha a b^T + beta c, after gemm_tile.cl.
//
// In each step a group copies TILE_K columns of a and of b into local memory, and each item multiplies them into its
// ITEM_M x ITEM_N sums. There are two copies of each, so the next step is fetched while this one is multiplied.
//
// ALIGNED               whether a and b are plain matrices that can be read 16 bytes at a time; if not, any will do
// A_ALONG_K, B_ALONG_K  if ALIGNED, whether neighbours in memory are neighbours along k

#if DOUBLE
#define RUN (COMPLEX ? 1 : 2)
typedef double2 Bytes16;
#elif COMPUTE == I32_R
#define RUN 4
typedef int4 Bytes16;
#else
#define RUN (COMPLEX ? 2 : 4)
typedef float4 Bytes16;
#endif

typedef union {
  Bytes16 whole;
  T parts[RUN];
} Run;

// An item's rows, and its columns, come in runs that alternate with those of the other items. The items of a warp
// form a rectangle, WARP_M high, so that they read few distinct runs from local memory.
#define ITEMS_M (TILE_M / ITEM_M)
#define ITEMS_N (TILE_N / ITEM_N)
#define WARP_M (ITEMS_M < 8 ? ITEMS_M : 8)
#define RUN_M (ITEM_M < RUN ? ITEM_M : RUN)
#define RUN_N (ITEM_N < RUN ? ITEM_N : RUN)

INLINE uint local_id(void) { return get_local_id(0); }
INLINE int item_row(void) { return local_id() % WARP_M + local_id() / (WARP_M * ITEMS_N) * WARP_M; }
INLINE int item_col(void) { return local_id() / WARP_M % ITEMS_N; }
INLINE int interleaved(int index, int item, int items, int run) {
  return (index / run * items + item) * run + index % run;
}
INLINE int row_of(int sum) { return interleaved(sum % ITEM_M, item_row(), ITEMS_M, RUN_M); }
INLINE int col_of(int sum) { return interleaved(sum / ITEM_M, item_col(), ITEMS_N, RUN_N); }

INLINE void write_run(__global Out *place, const T *values) {
#if OUT_RUN > 1
  Run run;
  UNROLL for (int part = 0; part < RUN; part++) run.parts[part] = values[part];
  *(__global Bytes16 *)place = run.whole;
#else
  write_out(place, 0, *values);
#endif
}

// From global to local memory. There a column of the step takes PITCH(rows) elements: the padding staggers the banks.

#define PITCH(rows) ((rows) + RUN)
#define IN_RUN (ALIGNED ? RUN : 1)
#define LOADS(rows) ((rows) * TILE_K / IN_RUN / GROUP)
#define MOST_LOADS LOADS(TILE_M > TILE_N ? TILE_M : TILE_N)
#define FOR_EACH(load, feed) UNROLL for (int load = 0; load < MOST_LOADS; load++) if (load < LOADS(feed->rows))

typedef struct {
  Bytes16 a[TILE_K * PITCH(TILE_M) / RUN], b[TILE_K * PITCH(TILE_N) / RUN];
} Step;

// One item's share in copying a factor.
typedef struct {
  __global const In *data;
  Layout layout;
  long row, k;  // where the next step begins
  int rows;     // of the tile
  bool along_k;
  __global const In *sources[MOST_LOADS];
  Run held[MOST_LOADS];
} Feed;

INLINE int2 place_in_step(const Feed *feed, int load) {
  uint index = (load * GROUP + local_id()) * IN_RUN;
  return feed->along_k ? (int2)(index / TILE_K, index % TILE_K) : (int2)(index % feed->rows, index / feed->rows);
}

// Rows past the edge repeat the last one. Their sums are never written.
INLINE long source_row(const Feed *feed, int load) {
  long last = feed->layout.rows - 1;
  return min(feed->row + place_in_step(feed, load).x, feed->along_k ? last : last & -IN_RUN);
}

INLINE void start(Feed *feed, __global const In *data, Layout layout, long row, long k, int rows, bool along_k) {
  feed->data = data, feed->layout = layout, feed->row = row, feed->k = k, feed->rows = rows, feed->along_k = along_k;
  if (ALIGNED && along_k) feed->layout.col_stride = 1;
  FOR_EACH(load, feed) {
    long col = k + place_in_step(feed, load).y;
    feed->sources[load] = data + (layout.start + source_row(feed, load) * layout.row_stride + col * layout.col_stride);
  }
}

// Reads the next `depth` columns, and fills the step up with zeros.
INLINE void fetch(Feed *feed, int depth) {
  if (ALIGNED || feed->layout.structure == GENERAL) {
    FOR_EACH(load, feed) {
      bool wanted = depth == TILE_K || place_in_step(feed, load).y < depth;
#if ALIGNED
      feed->held[load].whole = wanted ? *(__global const Bytes16 *)feed->sources[load] : 0;
#else
      feed->held[load].parts[0] = wanted ? read_in(feed->sources[load], 0) : from_real(0);
#endif
      feed->sources[load] += depth * feed->layout.col_stride;
    }
  } else {
    Layout unconjugated = feed->layout;  // as in the other branch, that is left to `stash`
    unconjugated.conjugated = false;
    FOR_EACH(load, feed) {
      int col = place_in_step(feed, load).y;
      feed->held[load].parts[0] =
          col < depth ? element(feed->data, unconjugated, source_row(feed, load), feed->k + col) : from_real(0);
    }
    feed->k += depth;
  }
}

INLINE void stash(const Feed *feed, __local Bytes16 *step) {
  FOR_EACH(load, feed) {
    int2 place = place_in_step(feed, load);
    __local T *target = (__local T *)step + place.y * PITCH(feed->rows) + place.x;
    Run run;
    UNROLL for (int part = 0; part < IN_RUN; part++) {
      run.parts[part] = conjugate_if(feed->layout.conjugated, feed->held[load].parts[part]);
      if (!ALIGNED || feed->along_k) target[part * PITCH(feed->rows)] = run.parts[part];
    }
    if (ALIGNED && !feed->along_k) *(__local Bytes16 *)target = run.whole;
  }
}

// From local memory to the sums

typedef struct {
  T a[ITEM_M], b[ITEM_N];
} Column;

INLINE void read_runs(T *values, int count, __local const T *column, int item, int items) {
  UNROLL for (int index = 0; index < ITEM_M + ITEM_N; index++) {
    if (index >= count) continue;  // some compilers unroll before they know the count
    Run run;
    if (count < RUN) run.parts[index % RUN] = column[item * count + index];
    else run.whole = ((__local const Bytes16 *)column)[index / RUN * items + item];
    values[index] = run.parts[index % RUN];
  }
}

INLINE void read_column(Column *column, __local const Step *step, int k) {
  read_runs(column->a, ITEM_M, (__local const T *)step->a + k * PITCH(TILE_M), item_row(), ITEMS_M);
  read_runs(column->b, ITEM_N, (__local const T *)step->b + k * PITCH(TILE_N), item_col(), ITEMS_N);
}

INLINE void accumulate(T *sums, const Column *column) {
  UNROLL for (int j = 0; j < ITEM_N; j++) {
    UNROLL for (int turn = 0; turn < ITEM_M; turn++) {
      int i = j % 2 ? ITEM_M - 1 - turn : turn;  // to and fro, so that each product shares a register with the last
      sums[j * ITEM_M + i] = multiply_add(column->a[i], column->b[j], sums[j * ITEM_M + i]);
    }
  }
}

GROUP_KERNEL gemm(PRODUCT_PARAMETERS) {
  __local Step sides[2];
  alpha = scalar(alpha, alpha_cell), beta = scalar(beta, beta_cell);
  Tile tile = find_tile(get_group_id(0), a, b, d, slices);
  bool idle = is_idle(tile, !is_zero(alpha) && a.cols > 0, beta, c_data, c, d_data, d);
  if (idle || is_zero(alpha)) tile.end_k = tile.first_k;

  Feed a_feed, b_feed;
  start(&a_feed, a_data, member_of(a, tile.member), tile.row, tile.first_k, TILE_M,
        ALIGNED ? A_ALONG_K : abs(a.col_stride) < abs(a.row_stride));
  start(&b_feed, b_data, member_of(b, tile.member), tile.col, tile.first_k, TILE_N,
        ALIGNED ? B_ALONG_K : abs(b.col_stride) < abs(b.row_stride));

  // The first step is the short one, so the loop needs no test against k.
  long length = max(tile.end_k - tile.first_k, 0L);
  long steps = pieces(length, TILE_K);
  int depth = steps ? length - (steps - 1) * TILE_K : 0, side = 0;
  fetch(&a_feed, depth), fetch(&b_feed, depth);
  stash(&a_feed, sides[0].a), stash(&b_feed, sides[0].b);
  if (steps > 1) fetch(&a_feed, TILE_K), fetch(&b_feed, TILE_K);
  barrier(CLK_LOCAL_MEM_FENCE);

  T sums[SUMS];
  UNROLL for (int sum = 0; sum < SUMS; sum++) sums[sum] = from_real(0);
  Column columns[2];  // one is read while the other is multiplied
  read_column(&columns[0], &sides[0], 0);
  for (; steps > 0; steps--) {
    UNROLL for (int k = 1; k < TILE_K; k++) {
      read_column(&columns[k % 2], &sides[side], k);
      accumulate(sums, &columns[(k - 1) % 2]);
    }
    side ^= 1;
    stash(&a_feed, sides[side].a), stash(&b_feed, sides[side].b);
    // After the barrier, a compiler would put off these reads until their values are needed.
    if (steps > 2) fetch(&a_feed, TILE_K), fetch(&b_feed, TILE_K);
    barrier(CLK_LOCAL_MEM_FENCE);
    read_column(&columns[0], &sides[side], 0);
    accumulate(sums, &columns[1]);
  }
  if (!idle) write_tile(tile, alpha, sums, beta, c_data, c, d_data, d);
}
