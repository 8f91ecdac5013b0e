// A tile of 32 x 32 on Intel's matrix unit (AMX), from packed pairs. It follows tile_cpu.cl.
//
// The unit has eight registers of 16 lines by 64 bytes. Four hold the sums, with a column of d in each line, two hold
// 16 pairs of b's columns, and two as many of a's rows. Those come with the hint t1, so that b stays in L1.

__constant uchar shapes[64] __attribute__((aligned(64))) = {
    [0] = 1, [16] = 64, 0, 64, 0, 64, 0, 64, 0, 64, 0, 64, 0, 64, 0, 64, [48] = 16, 16, 16, 16, 16, 16, 16, 16};

INLINE void claim_unit(void) { __asm__ volatile("ldtilecfg (%0)" ::"r"((size_t)shapes) : "memory"); }
INLINE void release_unit(void) { __asm__ volatile("tilerelease"); }

OUTLINE void multiply_tile(const Product *p, const Tile *tile) {
  if (tile->a.has_tiny || tile->b.has_tiny) {
    ROLLED for (int j = 0; j < count(tile->cols); j += 8) multiply_part(p, tile, 0, j, VECTORS, 8, false);
    return;
  }
  long a_line = TILE_ROWS * sizeof(T), b_line = tile->b.across * sizeof(T);
  __asm__ volatile("tilezero %tmm0; tilezero %tmm1; tilezero %tmm2; tilezero %tmm3");
  for (long k = 0; k < tile->depth; k += LANES) {
    __asm__ volatile("tileloadd (%0,%2), %%tmm4; tileloaddt1 (%3,%4), %%tmm6; tdpbf16ps %%tmm6, %%tmm4, %%tmm0;"
                     "tileloaddt1 64(%3,%4), %%tmm7; tdpbf16ps %%tmm7, %%tmm4, %%tmm1;"
                     "tileloadd (%1,%2), %%tmm5; tdpbf16ps %%tmm6, %%tmm5, %%tmm2; tdpbf16ps %%tmm7, %%tmm5, %%tmm3"
                     ::"r"((size_t)from(tile->b, k, 0).at), "r"((size_t)from(tile->b, k, LANES).at), "r"(b_line),
                     "r"((size_t)from(tile->a, 0, k).at), "r"(a_line) : "memory");
  }
  Wide sums[TILE];
  __asm__ volatile("tilestored %%tmm0, (%0,%1); tilestored %%tmm1, 64(%0,%1);"
                   "tilestored %%tmm2, 2048(%0,%1); tilestored %%tmm3, 2112(%0,%1)"
                   ::"r"((size_t)sums), "r"(a_line) : "memory");
  __global const Wide *earlier = tile->earlier;
  __global Wide *totals = tile->sums;
  for (int i = 0; i < TILE; i++) totals[i] = earlier ? sums[i] + earlier[i] : sums[i];
}
