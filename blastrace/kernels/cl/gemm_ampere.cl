// d = alpha a b^T + beta c on the tensor cores of compute capability 8.0 and later, after gemm_tensor.cl.
// All the items fill the ring, with copies that go on while they multiply.

#define PIECE (16 / ELEMENT)  // the elements that one copy moves
#define PIECES (LINE / 16)

// Starts the copies of `rows` rows of a factor's step, from (top, k) on. What lies past its edges becomes zero.
INLINE void request(uint target, __global const In *data, Layout factor, bool along_k, int rows, int top, int k) {
  uint item = get_local_id(0), first_line = item / PIECES, piece = item % PIECES;
  UNROLL for (int lines = 0; lines < TILE_M + TILE_N; lines += GROUP / PIECES) {
    if (lines >= rows) continue;  // some compilers unroll before they know the count
    int line = lines + first_line;
    int i = top + (along_k ? line : line / TILE_K * TILE_K + piece * PIECE);
    int j = k + (along_k ? piece * PIECE : line % TILE_K);
    int rows_left = (int)factor.rows - i, cols_left = (int)factor.cols - j;
    int elements = (along_k ? rows_left : cols_left) > 0 ? clamp(along_k ? cols_left : rows_left, 0, PIECE) : 0;
    long offset = along_k ? i * factor.row_stride + j : i + j * factor.col_stride;
    __asm__ volatile(PTX("cp.async.cg.shared.global [%0], [%1], 16, %2;")
                     ::"r"(target + swizzled(line, 16 * piece)), "l"(data + factor.start + offset),
                     "r"(elements * ELEMENT) : "memory");
  }
}

GROUP_KERNEL gemm(PRODUCT_PARAMETERS) {
  alpha = scalar(alpha, alpha_cell), beta = scalar(beta, beta_cell);
  Tile tile = find_tile(get_group_id(0), a, b, d, slices);
  if (is_idle(tile, !is_zero(alpha), beta, c_data, c, d_data, d)) return;
  if (is_zero(alpha)) tile.end_k = tile.first_k;
  int steps = pieces(max(tile.end_k - tile.first_k, 0L), TILE_K);

  uint ring;
  __asm__ volatile(PTX(".shared .align 128 .b8 memory[%1]; mov.u32 %0, memory;") : "=r"(ring) : "n"(STAGES * STEP));
  Sum sums[SUMS];
  UNROLL for (int sum = 0; sum < SUMS; sum++) sums[sum] = 0;

#pragma unroll 1
  for (int step = 1 - STAGES; step < steps; step++) {
    // After this barrier the step has landed, and no warp reads the one before it, whose stage is filled next.
    __asm__ volatile(PTX("cp.async.wait_group %0;") ::"n"(STAGES - 2) : "memory");
    barrier(CLK_LOCAL_MEM_FENCE);
    uint ahead = step + STAGES - 1, empty = ring + ahead % STAGES * STEP, full = ring + (uint)step % STAGES * STEP;
    if (ahead < steps) {
      int k = tile.first_k + ahead * TILE_K;
      request(empty, a_data, member_of(a, tile.member), A_ALONG_K, TILE_M, tile.row, k);
      request(empty + TILE_M * LINE, b_data, member_of(b, tile.member), B_ALONG_K, TILE_N, tile.col, k);
    }
    __asm__ volatile(PTX("cp.async.commit_group;") ::: "memory");
    if (step >= 0) accumulate(sums, full, full + TILE_M * LINE);
  }
  write_sums(tile, alpha, sums, beta, c_data, c, d_data, d);
}
