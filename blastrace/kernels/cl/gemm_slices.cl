// Ends a GEMM whose k was cut into slices: d = their products, added in order, + beta c. It follows gemm_tile.cl,
// and an item makes one element. The products hold alpha already; it is here to tell Netlib's quick return.

INLINE int row_of(int sum) { return get_local_id(0) % TILE_M; }
INLINE int col_of(int sum) { return get_local_id(0) / TILE_M; }
INLINE void write_run(__global Out *place, const T *values) { write_out(place, 0, *values); }

GROUP_KERNEL add_slices(T alpha, Cell alpha_cell, __global const T *products, Layout p, T beta, Cell beta_cell,
                       __global const Out *c_data, Layout c, __global Out *d_data, Layout d, long slices) {
  beta = scalar(beta, beta_cell);
  Tile tile = find_tile(get_group_id(0), p, p, d, 1);
  if (is_idle(tile, !is_zero(scalar(alpha, alpha_cell)), beta, c_data, c, d_data, d)) return;
  long i = tile.row + row_of(0), j = tile.col + col_of(0);
  T sum = from_real(0);
  if (i < d.rows && j < d.cols && is_stored(d, i, j)) {
    products += position(member_of(p, tile.member * slices), i, j);
#pragma unroll 4
    for (int slice = 0; slice < slices; slice++) sum += products[slice * p.batch_stride];
  }
  write_tile(tile, from_real(1), &sum, beta, c_data, c, d_data, d);
}
