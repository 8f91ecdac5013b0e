// GEMM on the tensor cores of NVIDIA's Hopper: d = alpha a b^T + beta c, after gemm_tile.cl, for aligned factors.
//
// The copy engine (TMA) fills a ring of STAGES steps in shared memory, and pads the edges with zeros. A step holds
// the tile's rows of a, then of b, as square boxes of TILE_K lines of 128 bytes, which run the way the factor does
// in memory (A_ALONG_K, B_ALONG_K). In line n, the 16-byte piece p lies at place p ^ (n % 8), to spread the banks.
//
// The instructions put a sum's neighbour in the next column, so they are given b first and make d's transpose.

#define PTX(instructions) "//@" instructions  // a comment until ptx.py uncovers it
#define STRING(x) #x
#define TEXT(x) STRING(x)
#if IN == BF16_R
#define HALF "bf16"
#else
#define HALF "f16"
#endif

#define LINE 128
#define ELEMENT (LINE / TILE_K)
#define BOX (TILE_K * LINE)
#define STEP ((TILE_M + TILE_N) * LINE)
#define WARPS (GROUP / 32)

// A warp makes 4 ITEM_M x 8 ITEM_N elements, in blocks of 8 x 16 of which each lane has four.
#define WARPS_M (TILE_M / (4 * ITEM_M))
#define BLOCKS_M (ITEM_M / 2)
#define BLOCKS_N (ITEM_N / 2)
INLINE uint lane(void) { return (uint)get_local_id(0) % 32; }
INLINE uint warp(void) { return (uint)get_local_id(0) / 32; }
INLINE uint warp_row(void) { return warp() % WARPS_M * 4 * ITEM_M; }
INLINE uint warp_col(void) { return warp() / WARPS_M * 8 * ITEM_N; }
INLINE int row_of(int sum) { return warp_row() + lane() % 4 * 2 + (sum / 4 % BLOCKS_M * 8 + sum % 2); }
INLINE int col_of(int sum) { return warp_col() + lane() / 4 + (sum / 4 / BLOCKS_M * 16 + sum / 2 % 2 * 8); }

INLINE void write_run(__global Out *place, const T *values) {
#if OUT_RUN == 1
  write_out(place, 0, *values);
#elif OUT == COMPUTE
  *(__global Pair *)place = (Pair)(values[0], values[1]);
#else
  uint both;
  __asm__(PTX("cvt.rn." HALF "x2.f32 %0, %2, %1;") : "=r"(both) : "f"(values[0]), "f"(values[1]));
  *(__global uint *)place = both;
#endif
}

// Barriers in shared memory. Each is passed again and again, and `round` counts how often.

INLINE void set_up(uint barrier, uint arrivals) {
  __asm__ volatile(PTX("mbarrier.init.shared::cta.b64 [%0], %1;") ::"r"(barrier), "r"(arrivals) : "memory");
}

INLINE void arrive(uint barrier) {
  __asm__ volatile(PTX("mbarrier.arrive.shared::cta.b64 _, [%0];") ::"r"(barrier) : "memory");
}

INLINE void await(uint barrier, uint round) {
  __asm__ volatile(PTX("{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
                       "@!done bra again; }") ::"r"(barrier), "r"(round % 2) : "memory");
}

INLINE void gather_warp(void) { __asm__ volatile(PTX("bar.warp.sync -1;") ::: "memory"); }

// The copy engine

#define MAP_BYTES 128
#define SET(field, bits, value) "tensormap.replace.tile." field ".shared::cta.b1024.b" #bits " [%0], " value ";"

// One warp describes a factor, as members made of lines made of bytes. Only a kernel can, since OpenCL keeps
// addresses from the host. It drafts the map in shared memory, and every group writes the same bytes to `map`.
INLINE void describe(__global char *map, uint draft, __global const In *data, Layout factor, bool along_k,
                     uint members) {
  uint bytes = (along_k ? factor.cols : factor.rows) * ELEMENT, lines = along_k ? factor.rows : factor.cols;
  long line_stride = (along_k ? factor.row_stride : factor.col_stride) * ELEMENT;
  __asm__ volatile(PTX("st.shared.b32 [%0], 0;") ::"r"(draft + 4 * lane()) : "memory");
  gather_warp();
  if (lane() == 0)
    __asm__ volatile(PTX(SET("global_address", 64, "%1") SET("rank", 32, "2") SET("swizzle_mode", 32, "3")
                         SET("global_dim", 32, "0, %2") SET("global_dim", 32, "1, %3") SET("global_dim", 32, "2, %4")
                         SET("global_stride", 64, "0, %5") SET("global_stride", 64, "1, %6")
                         SET("box_dim", 32, "0, " TEXT(LINE)) SET("element_stride", 32, "0, 1")
                         SET("box_dim", 32, "1, " TEXT(TILE_K)) SET("element_stride", 32, "1, 1")
                         SET("box_dim", 32, "2, 1") SET("element_stride", 32, "2, 1"))
                     ::"r"(draft), "l"(data + factor.start), "r"(bytes), "r"(lines), "r"(members), "l"(line_stride),
                     "l"(factor.batch_stride * ELEMENT) : "memory");
  gather_warp();
  __asm__ volatile(PTX("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned"
                       " [%0], [%1], 128;") ::"l"(map), "r"(draft) : "memory");
}

// Makes the copy engine forget what an earlier launch kept in the two maps.
INLINE void adopt(__global char *maps) {
  __asm__ volatile(PTX("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;"
                       "fence.proxy.tensormap::generic.acquire.gpu [%1], 128;"
                       "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;")
                   ::"l"(maps), "l"(maps + MAP_BYTES) : "memory");
}

// Starts the copies of one step, which the warps' first lanes share out. `full` is passed when all have landed.
INLINE void request(__global char *maps, Tile tile, int step, uint target, uint full) {
  if (warp() == 0)
    __asm__ volatile(PTX("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;") ::"r"(full), "r"(STEP) : "memory");
  UNROLL for (int first = 0; first < STEP / BOX; first += WARPS) {
    int box = first + warp(), k = (int)tile.first_k + step * TILE_K;
    bool of_a = box < TILE_M / TILE_K, along_k = of_a ? A_ALONG_K : B_ALONG_K;
    int row = box * TILE_K + (of_a ? (int)tile.row : (int)tile.col - TILE_M);
    if (box < STEP / BOX)
      __asm__ volatile(PTX("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                           " [%0], [%1, {%2, %3, %4}], [%5];")
                       ::"r"(target + box * BOX), "l"(maps + (of_a ? 0 : MAP_BYTES)),
                       "r"((along_k ? k : row) * ELEMENT), "r"(along_k ? row : k), "r"(tile.member), "r"(full)
                       : "memory");
  }
}

// The product of one step, from gemm_mma.cl or gemm_wgmma.cl. The second is still reading the step when it returns,
// and has only finished with the one before.
INLINE void accumulate(T *sums, uint a_step, uint b_step);
INLINE void finish(T *sums);
#define LAG (DOUBLE ? 0 : 1)

GROUP_KERNEL gemm(T alpha, Cell alpha_cell, __global const In *a_data, Layout a, __global const In *b_data, Layout b,
                 T beta, Cell beta_cell, __global const Out *c_data, Layout c, __global Out *d_data, Layout d,
                 long slices, long members, __global char *maps, Layout maps_layout) {
  alpha = scalar(alpha, alpha_cell), beta = scalar(beta, beta_cell);
  Tile tile = find_tile(a, b, d, slices);
  if (is_idle(tile, !is_zero(alpha), beta, c_data, c, d_data, d)) return;
  if (is_zero(alpha)) tile.end_k = tile.first_k;
  int steps = pieces(tile.end_k - tile.first_k, TILE_K);

  // After the ring come the drafts, then two barriers for each stage: one passed when it is full, one when it is used.
  uint ring;
  __asm__ volatile(PTX(".shared .align 1024 .b8 memory[%1]; mov.u32 %0, memory;")
                   : "=r"(ring) : "n"(STAGES * STEP + 2 * MAP_BYTES + 16 * STAGES));
  uint drafts = ring + STAGES * STEP, full = drafts + 2 * MAP_BYTES, used = full + 8 * STAGES;
  if (warp() == 0) describe(maps, drafts, a_data, a, A_ALONG_K, members);
  if (warp() == 1) describe(maps + MAP_BYTES, drafts + MAP_BYTES, b_data, b, B_ALONG_K, members);
  if (warp() == 2 && lane() < STAGES) set_up(full + 8 * lane(), 1), set_up(used + 8 * lane(), WARPS);
  __asm__ volatile(PTX("fence.proxy.async.shared::cta;") ::: "memory");
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  if (lane() == 0) {
    adopt(maps);
    for (int step = 0; step < min(steps, STAGES); step++)
      request(maps, tile, step, ring + step * STEP, full + 8 * step);
  }

  T sums[SUMS];
  UNROLL for (int sum = 0; sum < SUMS; sum++) sums[sum] = from_real(0);
#pragma unroll 1
  for (int step = 0; step < steps; step++) {
    uint stage = (uint)step % STAGES, last = (uint)(step - 1) % STAGES;
    await(full + 8 * stage, (uint)step / STAGES);
    gather_warp();
    accumulate(sums, ring + stage * STEP, ring + stage * STEP + TILE_M * LINE);
    gather_warp();
    if (lane() == 0 && step >= LAG) arrive(used + 8 * (LAG ? last : stage));
    if (step > 0 && step - 1 + STAGES < steps) {
      await(used + 8 * last, (uint)(step - 1) / STAGES);
      if (lane() == 0) request(maps, tile, step - 1 + STAGES, ring + last * STEP, full + 8 * last);
    }
  }
  gather_warp();
  finish(sums);
  write_tile(tile, alpha, sums, beta, c_data, c, d_data, d);
}
