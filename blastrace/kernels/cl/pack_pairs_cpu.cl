// Packing for the processors that multiply bfloat16 itself. Two neighbours along k travel as the bits of one Real, the
// first in the low half, and the rest of the GEMM counts k in such pairs. Both factors are general matrices.
//
// Those instructions flush subnormals to zero. No product or sum is subnormal unless an element is below TINY, so
// packing looks out for those, and a tile that has one is multiplied in fp32.

#define BY_AVX512 2
#define TINY 0x2680  // 2^-50

typedef Wide __attribute__((aligned(sizeof(In)))) UnalignedPairs;

INLINE Wide paired(Wide first, Wide second) {
  Lanes low = {first}, high = {second};
  high.bits |= low.bits >> 16 & 0xffff;
  return high.wide;
}

INLINE WideBits are_tiny(WideBits halves) {
  WideBits sizes = halves & 0x7fff;
  return (sizes > 0) & (sizes < TINY);
}

// Copies LANES x LANES pairs from (row, col) on. Its columns become vectors, `step` vectors apart, with zeros past the
// matrix's edges. Returns whether any element is tiny.
OUTLINE bool pack_square(__global const In *data, const Layout *m, bool k_down, long row, long col, __global Wide *to,
                         long step) {
  long k = 2 * (k_down ? row : col), k_stride = k_down ? m->row_stride : m->col_stride;
  long line = k_down ? col : row, line_stride = k_down ? m->col_stride : m->row_stride;
  long terms = (k_down ? m->rows : m->cols) - k, lines = (k_down ? m->cols : m->rows) - line;
  __global const In *at = data + (m->start + k * k_stride + line * line_stride);
  bool whole = terms >= 2 * LANES && lines >= LANES, along_k = whole && k_stride == 1;

  Wide square[LANES];
  if (along_k) {
    UNROLL for (int n = 0; n < LANES; n++) fetch_soon(at + (LANES + n) * line_stride);
    UNROLL for (int n = 0; n < LANES; n++) square[n] = *(__global const UnalignedPairs *)(at + n * line_stride);
  } else if (whole && line_stride == 1) {
    UNROLL for (int n = 0; n < 2 * LANES; n++) fetch_soon(at + (2 * LANES + n) * k_stride);
    UNROLL for (int n = 0; n < LANES; n++)
      square[n] = paired(load_wide(at + 2 * n * k_stride), load_wide(at + (2 * n + 1) * k_stride));
  } else {
    Lanes by_term[2 * LANES];
    ROLLED for (int term = 0; term < 2 * LANES; term++) {
      by_term[term].wide = 0;
      ROLLED for (int n = 0; term < terms && n < lesser(lines, LANES); n++)
        by_term[term].lane[n] = read_in(at, term * k_stride + n * line_stride);
    }
    UNROLL for (int n = 0; n < LANES; n++) square[n] = paired(by_term[2 * n].wide, by_term[2 * n + 1].wide);
  }
  if (along_k != k_down) transpose(square);

  Lanes tiny = {(Wide)0};
  UNROLL for (int n = 0; n < LANES; n++) {
    Lanes pairs = {to[n * step] = square[n]};
    tiny.bits |= are_tiny(pairs.bits) | are_tiny(pairs.bits >> 16);
  }
  Bits found = 0;
  UNROLL for (int lane = 0; lane < LANES; lane++) found |= tiny.lane_bits[lane];
  return found;
}

// sum + the products of both halves of each pair, by AVX-512's own instruction if that is allowed.
INLINE Wide plus_products(Wide sum, Wide a, Real b, const bool may_flush) {
  Lanes a_pairs = {a}, b_pairs = {(Wide)b};
#if PAIRS == BY_AVX512
  if (may_flush) {
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a_pairs.wide), "v"(b_pairs.wide));
    return sum;
  }
#endif
  Lanes a_low = {.bits = a_pairs.bits << 16}, a_high = {.bits = a_pairs.bits & ~0xffff};
  Lanes b_low = {.bits = b_pairs.bits << 16}, b_high = {.bits = b_pairs.bits & ~0xffff};
  return a_high.wide * b_high.wide + (a_low.wide * b_low.wide + sum);
}
