// A step of gemm_tensor.cl in fp16 or bfloat16, summed in fp32. Each warp reads its operands into registers and
// multiplies 8 x 16 x 16 at a time.

// 16 rows by 16 k of a factor, as four squares of 8 x 8: even ones have the first rows, and low ones the first k.
// Each lane gives the address of one line of one square.
INLINE uint4 read_squares(uint boxes, bool along_k, uint of_warp, uint of_block, uint k) {
  uint row = lane() / 8 % 2 * 8 + (along_k ? lane() % 8 : 0);
  k += lane() / 16 * 8 + (along_k ? 0 : lane() % 8);
  uint address = boxes + place_of(along_k, of_warp, of_block, row, k), s0, s1, s2, s3;
#define READ(manner)                                                                              \
  __asm__ volatile(PTX("ldmatrix.sync.aligned.m8n8.x4" manner ".shared.b16 {%0,%1,%2,%3}, [%4];") \
                   : "=r"(s0), "=r"(s1), "=r"(s2), "=r"(s3) : "r"(address) : "memory")
  if (along_k) READ("");
  else READ(".trans");
  return (uint4)(s0, s1, s2, s3);
}

INLINE void multiply_block(Sum *sums, uint2 a, uint4 b) {
  __asm__(PTX("mma.sync.aligned.m16n8k16.row.col.f32." HALF "." HALF ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9},"
              "{%0,%1,%2,%3};")
          : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
          : "r"(b.s0), "r"(b.s1), "r"(b.s2), "r"(b.s3), "r"(a.s0), "r"(a.s1));
}

INLINE void accumulate(Sum *sums, uint a_step, uint b_step) {
  UNROLL for (int k = 0; k < TILE_K; k += 16) {
    uint4 b[BLOCKS_N];
    UNROLL for (int j = 0; j < BLOCKS_N; j++) b[j] = read_squares(b_step, B_ALONG_K, warp_col(), 16 * j, k);
    UNROLL for (int i = 0; i < BLOCKS_M; i += 2) {
      uint4 a = read_squares(a_step, A_ALONG_K, warp_row(), 8 * i, k);
      UNROLL for (int j = 0; j < BLOCKS_N; j++) {
        multiply_block(sums + 4 * (j * BLOCKS_M + i), a.even, b[j]);
        multiply_block(sums + 4 * (j * BLOCKS_M + i + 1), a.odd, b[j]);
      }
    }
  }
}
