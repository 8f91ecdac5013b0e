// A step of gemm_hopper.cl in fp64. Each warp reads its operands into registers and multiplies 8 x 16 x 8 at a time.

// Which k of the step a lane supplies as its nth. Any order will do; in this one no two lanes meet in a bank,
// whichever way the boxes run.
INLINE uint k_of(int n) {
  uint place = lane() % 4;
  return COMPLEX ? 2 * place + n : (place % 2 * 3 + place / 2 * 12) ^ (n % 2 + n / 2 * 4);
}

// The lane's nth element in the eight rows from `first`.
INLINE T read_shared(uint boxes, bool along_k, int first, int n) {
  uint row = first % TILE_K + lane() / 4, line = along_k ? row : k_of(n), place = along_k ? k_of(n) : row;
  uint address = boxes + (line * LINE + (place * ELEMENT ^ line % 8 * 16)) + first / TILE_K * BOX;
#if COMPLEX
  double x, y;
  __asm__ volatile(PTX("ld.shared.v2.f64 {%0, %1}, [%2];") : "=d"(x), "=d"(y) : "r"(address));
  return (T)(x, y);
#else
  double x;
  __asm__ volatile(PTX("ld.shared.f64 %0, [%1];") : "=d"(x) : "r"(address));
  return x;
#endif
}

INLINE double4 mma(double4 b, double2 a, double4 sums) {
  double s0 = sums.s0, s1 = sums.s1, s2 = sums.s2, s3 = sums.s3;
  __asm__(PTX("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};")
      : "+d"(s0), "+d"(s1), "+d"(s2), "+d"(s3)
      : "d"(b.s0), "d"(b.s1), "d"(b.s2), "d"(b.s3), "d"(a.s0), "d"(a.s1));
  return (double4)(s0, s1, s2, s3);
}

INLINE void multiply_block(T *sums, const T *a, const T *b) {
#if COMPLEX
  double4 a_parts = (double4)(a[0], a[1]);
  double8 b_parts = (double8)(b[0], b[1], b[2], b[3]), block = (double8)(sums[0], sums[1], sums[2], sums[3]);
  block.even = mma(b_parts.even, a_parts.even, block.even);
  block.odd = mma(b_parts.even, a_parts.odd, block.odd);
  block.even = mma(b_parts.odd, -a_parts.odd, block.even);
  block.odd = mma(b_parts.odd, a_parts.even, block.odd);
  sums[0] = block.s01, sums[1] = block.s23, sums[2] = block.s45, sums[3] = block.s67;
#else
  double4 block = (double4)(sums[0], sums[1], sums[2], sums[3]);
  block = mma((double4)(b[0], b[1], b[2], b[3]), (double2)(a[0], a[1]), block);
  sums[0] = block.s0, sums[1] = block.s1, sums[2] = block.s2, sums[3] = block.s3;
#endif
}

INLINE void accumulate(T *sums, uint a_step, uint b_step) {
  uint a_boxes = a_step + warp_row() * LINE, b_boxes = b_step + warp_col() * LINE;
  UNROLL for (int n = 0; n < TILE_K / 4; n += 2) {
    T a[2], b[BLOCKS_N][4];
    UNROLL for (int j = 0; j < BLOCKS_N; j++) {
      UNROLL for (int part = 0; part < 4; part++)
        b[j][part] = conjugate_if(B_CONJUGATED, read_shared(b_boxes, B_ALONG_K, 16 * j + part % 2 * 8, n + part / 2));
    }
    UNROLL for (int i = 0; i < BLOCKS_M; i++) {
      UNROLL for (int part = 0; part < 2; part++)
        a[part] = conjugate_if(A_CONJUGATED, read_shared(a_boxes, A_ALONG_K, 8 * i, n + part));
      UNROLL for (int j = 0; j < BLOCKS_N; j++) multiply_block(sums + 4 * (j * BLOCKS_M + i), a, b[j]);
    }
  }
  // The barrier that frees the stage does not wait for these reads, so the copy engine could overtake them.
  __asm__ volatile(PTX("fence.proxy.async.shared::cta;") ::: "memory");
}

INLINE void finish(T *sums) {}
