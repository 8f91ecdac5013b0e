// What the GEMMs on NVIDIA's tensor cores share, after gemm_tile.cl. Their factors are aligned.
//
// A ring of STAGES steps lies in shared memory. A step holds the tile's rows of a, then of b, as square boxes of
// TILE_K lines, which run the way the factor does in memory (A_ALONG_K, B_ALONG_K). A line has LINE bytes, 128 or 64.
// To spread the banks, the 16-byte piece p of line n lies at place p ^ (n % 8), or p ^ (n % 8 / 2) in a short line.
// gemm_mma.cl, gemm_mma_half.cl or gemm_wgmma.cl has `accumulate`, which adds the product of one step to the sums.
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

#define ELEMENT (LINE / TILE_K)
#define BOX (TILE_K * LINE)
#define STEP ((TILE_M + TILE_N) * LINE)

// A warp makes 4 ITEM_M x 8 ITEM_N elements, in blocks of 8 x 16 of which each lane has four.
#define WARPS_M (TILE_M / (4 * ITEM_M))
#define WARPS (WARPS_M * TILE_N / (8 * ITEM_N))
#define BLOCKS_M (ITEM_M / 2)
#define BLOCKS_N (ITEM_N / 2)
INLINE uint lane(void) { return (uint)get_local_id(0) % 32; }
INLINE uint warp(void) { return (uint)get_local_id(0) / 32; }
INLINE uint warp_row(void) { return warp() % WARPS_M * 4 * ITEM_M; }
INLINE uint warp_col(void) { return warp() / WARPS_M * 8 * ITEM_N; }
INLINE int row_of(int sum) { return warp_row() + lane() % 4 * 2 + (sum / 4 % BLOCKS_M * 8 + sum % 2); }
INLINE int col_of(int sum) { return warp_col() + lane() / 4 + (sum / 4 / BLOCKS_M * 16 + sum / 2 % 2 * 8); }

INLINE void gather_warp(void) { __asm__ volatile(PTX("bar.warp.sync -1;") ::: "memory"); }

INLINE uint swizzled(uint line, uint byte) { return line * LINE + (byte ^ line % 8 / (128 / LINE) * 16); }

// Where a factor's element lies in its part of a step. Its row comes in three terms, so that the constant one can
// become an instruction's offset.
INLINE uint place_of(bool along_k, uint of_warp, uint of_block, uint of_lane, uint k) {
  uint box = of_warp / TILE_K + of_block / TILE_K, row = of_warp % TILE_K + of_block % TILE_K + of_lane;
  return box * BOX + (along_k ? swizzled(row, k * ELEMENT) : swizzled(k, row * ELEMENT));
}

// Two neighbours in a column of d.
#if OUT == COMPUTE
typedef Pair OutPair;
INLINE OutPair out_pair(const Real *values) { return (Pair)(values[0], values[1]); }
#else
typedef uint OutPair;
INLINE OutPair out_pair(const Real *values) {
  uint both;
  __asm__(PTX("cvt.rn." HALF "x2.f32 %0, %2, %1;") : "=r"(both) : "f"(values[0]), "f"(values[1]));
  return both;
}
#endif

INLINE void write_run(__global Out *place, const T *values) {
#if OUT_RUN == 1
  write_out(place, 0, *values);
#elif COMPLEX
  *(__global float4 *)place = (float4)(values[0], values[1]);
#else
  *(__global OutPair *)place = out_pair(values);
#endif
}

// Halves are summed in fp32, and all else in fp64: the tensor cores would round fp32 to TF32.
#if IN != COMPUTE
typedef float Sum;
#define from_sum(sum) (sum)
#else
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#if COMPLEX
typedef double2 Sum;
#define to_sum convert_double2
#define from_sum(sum) ((T)((Real)(sum).x, (Real)(sum).y))
#else
typedef double Sum;
#define to_sum convert_double
#define from_sum(sum) ((T)(sum))
#endif
#endif

INLINE void write_sums(Tile tile, T alpha, const Sum *sums, T beta, __global const Out *c_data, Layout c,
                       __global Out *d_data, Layout d) {
  T rounded[SUMS];
  UNROLL for (int sum = 0; sum < SUMS; sum++) rounded[sum] = from_sum(sums[sum]);
  write_tile(tile, alpha, rounded, beta, c_data, c, d_data, d);
}
