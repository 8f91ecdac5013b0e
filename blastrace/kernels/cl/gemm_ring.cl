// The ring of steps on Hopper, which the copy engine fills. It follows copy_engine.cl.
//
// OUT_BOXES  as in gemm_outbox.cl, or 0

// The batches that the copy engine has maps of. It takes several times as long to zero a line as to load one, so a
// factor whose rows are lines has a second map, for its last, short tile.
enum { A_MAP, A_EDGE_MAP, B_MAP, B_EDGE_MAP, D_MAP, MAPS };

// Shared memory holds the steps, the outboxes, the drafts of the maps, and two barriers for each stage: one is passed
// when the stage is full, and one when it has been used.
#define OUTBOXES (STAGES * STEP)
#define DRAFTS (OUTBOXES + WARPS * OUT_BOXES * 16 * LINE)
#define FULL(stage) (DRAFTS + MAPS * MAP_BYTES + (stage) * BARRIER_BYTES)
#define USED(stage) FULL(STAGES + (stage))
#define SHARED_BYTES USED(STAGES)

// How far round the ring an item is.
typedef struct {
  uint shared, stage, round;
  int held;  // the stage before, if its warp may still be reading it
} Ring;

INLINE uint a_step(const Ring *ring) { return ring->shared + ring->stage * STEP; }
INLINE uint b_step(const Ring *ring) { return a_step(ring) + TILE_M * LINE; }

INLINE void turn(Ring *ring) {
  bool wraps = ring->stage == STAGES - 1;
  ring->stage = wraps ? 0 : ring->stage + 1, ring->round += wraps;
}

// For the warps that multiply. The assembler moves an arrival ahead of reads that have not ended, so a warp lets go
// of a stage only once it has begun on the next.

INLINE void await_step(const Ring *ring) { await(ring->shared + FULL(ring->stage), ring->round); }

INLINE void let_go(Ring *ring) {
  gather_warp();
  if (ring->held >= 0 && lane() == 0) arrive(ring->shared + USED(ring->held));
  ring->held = -1;
}

INLINE void move_on(Ring *ring) {
  let_go(ring);
  ring->held = ring->stage;
  turn(ring);
}

// For the loader. Rows that it leaves out keep what the stage held before, and their sums are never written.

INLINE uint box_lines(Layout factor, bool along_k, int tile_rows, bool at_edge) {
  return !along_k ? TILE_K : at_edge ? (factor.rows - 1) % tile_rows + 1 : tile_rows;
}

// Lines that are rows come in one tall box, which lies like a stack of square ones.
INLINE void load_rows(uint target, __global char *maps, bool along_k, int top, int rows, int tile_rows, int k,
                      uint member, uint full) {
  if (along_k) load_box(target, maps + (rows < tile_rows) * MAP_BYTES, (int3)(k * ELEMENT, top, member), full);
  UNROLL for (int row = 0; row < TILE_M + TILE_N; row += TILE_K) {
    if (along_k || row >= tile_rows) continue;  // some compilers unroll before they know the count
    load_box(target + row * LINE, maps, (int3)((top + row) * ELEMENT, k, member), full);
  }
}

INLINE void load_tile(Ring *ring, Tile tile, Layout a, Layout b, __global char *maps) {
  int a_rows = min((int)(a.rows - tile.row), TILE_M), b_rows = min((int)(b.rows - tile.col), TILE_N);
#pragma unroll 1
  for (int k = tile.first_k; k < (int)tile.end_k; k += TILE_K) {
    uint full = ring->shared + FULL(ring->stage);
    await(ring->shared + USED(ring->stage), ring->round - 1);
    expect(full, ((A_ALONG_K ? a_rows : TILE_M) + (B_ALONG_K ? b_rows : TILE_N)) * LINE);
    load_rows(a_step(ring), maps + A_MAP * MAP_BYTES, A_ALONG_K, tile.row, a_rows, TILE_M, k, tile.member, full);
    load_rows(b_step(ring), maps + B_MAP * MAP_BYTES, B_ALONG_K, tile.col, b_rows, TILE_N, k, tile.member, full);
    turn(ring);
  }
}
