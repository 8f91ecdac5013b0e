// A step of gemm_tensor.cl in fp64, to which fp32 is widened. Each warp reads its operands into registers and
// multiplies 8 x 16 x 8 at a time.
//
// HOPPER  whether one instruction does that; before Hopper it takes four

// Which k of the step a lane supplies as its nth. Any order will do; in this one no two elements meet in a bank,
// whichever way the boxes run.
INLINE uint k_of(int n) {
  uint place = lane() % 4;
  if (ELEMENT == 16) return 2 * place + n;
  if (ELEMENT == 8) return (place % 2 * 3 + place / 2 * 12) ^ (n % 2 + n / 2 * 4);
  return ((2 * place + place / 2) ^ n % 2) + n / 2 * 8;
}

INLINE Real read_real(uint address) {
  Real x;
#if !DOUBLE
  __asm__ volatile(PTX("ld.shared.f32 %0, [%1];") : "=f"(x) : "r"(address));
#elif !COMPLEX
  __asm__ volatile(PTX("ld.shared.f64 %0, [%1];") : "=d"(x) : "r"(address));
#else  // else the assembler reads both parts into adjacent registers, and moves them apart for every instruction
  __asm__ volatile(PTX("ld.volatile.shared.f64 %0, [%1];") : "=d"(x) : "r"(address));
#endif
  return x;
}

// The lane's nth element in a block of eight rows.
INLINE T read_shared(uint boxes, bool along_k, uint of_warp, uint of_block, int n) {
  uint address = boxes + place_of(along_k, of_warp, of_block, lane() / 4, k_of(n));
#if COMPLEX
  return (T)(read_real(address), read_real(address + sizeof(Real)));
#else
  return read_real(address);
#endif
}

INLINE double2 quarter_mma(double b, double a, double2 sums) {
  double s0 = sums.s0, s1 = sums.s1;
  __asm__(PTX("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};")
          : "+d"(s0), "+d"(s1) : "d"(b), "d"(a));
  return (double2)(s0, s1);
}

INLINE double4 mma(double4 b, double2 a, double4 sums) {
#if HOPPER
  double s0 = sums.s0, s1 = sums.s1, s2 = sums.s2, s3 = sums.s3;
  __asm__(PTX("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};")
      : "+d"(s0), "+d"(s1), "+d"(s2), "+d"(s3)
      : "d"(b.s0), "d"(b.s1), "d"(b.s2), "d"(b.s3), "d"(a.s0), "d"(a.s1));
  return (double4)(s0, s1, s2, s3);
#else
  sums = (double4)(quarter_mma(b.s0, a.s0, sums.lo), quarter_mma(b.s1, a.s0, sums.hi));
  return (double4)(quarter_mma(b.s2, a.s1, sums.lo), quarter_mma(b.s3, a.s1, sums.hi));
#endif
}

INLINE void multiply_block(Sum *sums, const Sum *a, const Sum *b) {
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

// A step has rounds, each of which multiplies 8 k of one column of blocks. Those with the same k share their a.
#define ROUNDS (TILE_K / 8 * BLOCKS_N)

typedef struct {
  T a[BLOCKS_M][2], b[4];
} Operands;

INLINE void read_operands(Operands *operands, uint a_step, uint b_step, int round) {
  int n = round / BLOCKS_N * 2, j = round % BLOCKS_N;
  UNROLL for (int part = 0; part < 4; part++)
    operands->b[part] = read_shared(b_step, B_ALONG_K, warp_col(), 16 * j + part % 2 * 8, n + part / 2);
  if (j > 0) return;
  UNROLL for (int i = 0; i < BLOCKS_M; i++) {
    UNROLL for (int part = 0; part < 2; part++)
      operands->a[i][part] = read_shared(a_step, A_ALONG_K, warp_row(), 8 * i, n + part);
  }
}

INLINE void multiply_operands(Sum *sums, const Operands *operands, int round) {
  Sum a[2], b[4];
  UNROLL for (int part = 0; part < 4; part++) b[part] = to_sum(conjugate_if(B_CONJUGATED, operands->b[part]));
  UNROLL for (int i = 0; i < BLOCKS_M; i++) {
    UNROLL for (int part = 0; part < 2; part++) a[part] = to_sum(conjugate_if(A_CONJUGATED, operands->a[i][part]));
    multiply_block(sums + 4 * (round % BLOCKS_N * BLOCKS_M + i), a, b);
  }
}

INLINE void accumulate(Sum *sums, uint a_step, uint b_step) {
  Operands operands;
  UNROLL for (int round = 0; round < ROUNDS; round++) {
    read_operands(&operands, a_step, b_step, round);
    multiply_operands(sums, &operands, round);
  }
}
