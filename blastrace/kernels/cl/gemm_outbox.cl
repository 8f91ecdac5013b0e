// Writes a tile of gemm_wgmma.cl through shared memory. Straight from the registers, a store would fill only half of
// a 32-byte sector, and the tensor cores would idle until the last one had left.
//
// A warp's outbox holds OUT_BOXES boxes of its 16 columns. The copy engine empties it if c and d are aligned
// (OUT_RUN > 1), and else the warp does.

#define OUT_BOX (16 * LINE)
#define BOX_ROWS (LINE / (int)sizeof(Out))
#define OUTBOX_ROWS (OUT_BOXES * BOX_ROWS)

#if OUT == COMPUTE
typedef uint OutBits;
#else
typedef ushort OutBits;
#endif

// Where an element lies in the outbox. `top` and `left` are constants, and `left` is a multiple of 8.
INLINE __local char *in_outbox(uint outbox, uint top, uint row, uint left, uint col) {
  uint address = outbox + swizzled(col, (top % BOX_ROWS + row) * sizeof(Out));
  return (__local char *)(size_t)address + (top / BOX_ROWS * OUT_BOX + left * LINE);
}

INLINE __local char *pair_in_outbox(uint outbox, int sum) {
  return in_outbox(outbox, sum / 4 * 8, lane() % 4 * 2, sum / 2 % 2 * 8, lane() / 4);
}

// Brings the tile's rows from `top` on from an aligned c into the outbox, 16 bytes at a time.
INLINE void fill_outbox(uint outbox, Tile tile, Window window, int top, __global const Out *c_data, Layout c) {
  UNROLL for (int box = 0; box < OUT_BOXES; box++) {
    UNROLL for (int left = 0; left < 16; left += 4) {
      int row = lane() % 8 * BOX_ROWS / 8, col = left + lane() / 8;
      int i = top + box * BOX_ROWS + row, j = warp_col() + col;
      __asm__ volatile(PTX("cp.async.cg.shared.global [%0], [%1], 16, %2;")
                       ::"r"(outbox + box * OUT_BOX + swizzled(col, row * sizeof(Out))),
                       "l"(c_data + offset_in(c, tile, i, j)), "r"(is_inside(window, i, j) ? 16 : 0) : "memory");
    }
  }
  __asm__ volatile(PTX("cp.async.wait_all;") ::: "memory");
  gather_warp();
}

// Sends the outbox to the tile's rows from `top` on.
INLINE void empty_outbox(uint outbox, Tile tile, Window window, int top, __global char *map, __global Out *d_data,
                         Layout d) {
  int left = warp_col();
#if OUT_RUN > 1
  fence_copies();
  gather_warp();
  UNROLL for (int box = 0; box < OUT_BOXES; box++) {
    int3 place = (int3)(((int)tile.row + top) * (int)sizeof(Out) + box * LINE, (int)tile.col + left, tile.d_member);
    if (lane() == 0) store_box(outbox + box * OUT_BOX, map, place);
  }
#else
  gather_warp();
  int first = top + lane();
  __global OutBits *column = (__global OutBits *)d_data + offset_in(d, tile, first, left);
#pragma unroll 4
  for (int col = 0; col < 16; col++, column += d.col_stride) {
    OutBits values[OUTBOX_ROWS / 32];
    UNROLL for (int n = 0; n < OUTBOX_ROWS / 32; n++)
      values[n] = *(__local OutBits *)in_outbox(outbox, 32 * n, lane(), 0, col);
    UNROLL for (int n = 0; n < OUTBOX_ROWS / 32; n++)
      if (is_inside(window, first + 32 * n, left + col)) column[32 * n * d.row_stride] = values[n];
  }
#endif
}

// d = alpha sums + beta c
INLINE void send_tile(uint outbox, __global char *map, Tile tile, T alpha, T *sums, T beta, __global const Out *c_data,
                      Layout c, __global Out *d_data, Layout d) {
  Window window = window_of(tile, d);
  apply_scalars(tile, window, alpha, sums, OUT_RUN > 1 ? 0 : beta, c_data, c);
  UNROLL for (int top = 0; top < TILE_M; top += OUTBOX_ROWS) {
    int first = top / 2;
    await_stores();
    gather_warp();
    if (OUT_RUN > 1 && beta != 0) {
      fill_outbox(outbox, tile, window, top, c_data, c);
      UNROLL for (int sum = 0; sum < OUTBOX_ROWS / 2; sum++)
        sums[first + sum] += beta * read_out((__local const Out *)pair_in_outbox(outbox, sum), sum % 2);
    }
    UNROLL for (int sum = 0; sum < OUTBOX_ROWS / 2; sum += 2)
      *(__local OutPair *)pair_in_outbox(outbox, sum) = out_pair(sums + first + sum);
    empty_outbox(outbox, tile, window, top, map, d_data, d);
  }
}
