// d = alpha a b^T + beta c on the tensor cores of NVIDIA's Hopper, after gemm_ring.cl.
//
// A group takes tiles in turn. Its first WARPS warps multiply. One further item, the loader, has the ring filled, and
// runs ahead into the next tile while they write the last.
//
// RESIDENTS  the groups that have to fit on a compute unit together
// MAP_SETS   the copies of the maps; groups that all wrote to one would wait for each other

typedef struct {
  T alpha, beta;
  __global const Out *c_data;
  __global Out *d_data;
  Layout a, b, c, d;
  uint slices, tiles;
  __global char *maps;
} Product;

// The groups are dealt the tiles back and forth, which evens out the work with a triangular factor.
INLINE uint tile_number(uint hand) {
  uint groups = get_num_groups(0), group = get_group_id(0);
  return hand * groups + (hand % 2 ? groups - 1 - group : group);
}

// Finds this group's next tile that has work, if there is one. `hands` counts the tiles that it was dealt.
INLINE bool find_work(const Product *p, uint *hands, Tile *tile) {
  while (tile_number(*hands) < p->tiles) {
    *tile = find_tile(tile_number((*hands)++), p->a, p->b, p->d, p->slices);
    if (is_zero(p->alpha)) tile->end_k = tile->first_k;
    if (!is_idle(*tile, !is_zero(p->alpha), p->beta, p->c_data, p->c, p->d_data, p->d)) return true;
  }
  return false;
}

INLINE void load_tiles(const Product *p, uint hands, Tile tile, Ring *ring) {
  do load_tile(ring, tile, p->a, p->b, p->maps);
  while (find_work(p, &hands, &tile));
}

#if OUT_BOXES  // with gemm_wgmma.cl and gemm_outbox.cl
INLINE void multiply_steps(Sum *sums, Ring *ring, int steps) {
#pragma unroll 1
  for (; steps > 0; steps--) {
    await_step(ring);
    gather_warp();
    accumulate(sums, a_step(ring), b_step(ring));
    move_on(ring);
  }
}

INLINE void finish_tile(const Product *p, Tile tile, Sum *sums, Ring *ring) {
  finish(sums);
  let_go(ring);
  uint outbox = ring->shared + OUTBOXES + warp() * OUT_BOXES * OUT_BOX;
  send_tile(outbox, p->maps + D_MAP * MAP_BYTES, tile, p->alpha, sums, p->beta, p->c_data, p->c, p->d_data, p->d);
}
#else  // with gemm_mma.cl
// Each round's operands are read during the round before, also across steps, or the tensor cores would wait for them.
INLINE void multiply_steps(Sum *sums, Ring *ring, int steps) {
  Operands next;
  if (steps > 0) await_step(ring);
  gather_warp();
  read_operands(&next, a_step(ring), b_step(ring), 0);
#pragma unroll 1
  for (; steps > 0; steps--) {
    UNROLL for (int round = 0; round < ROUNDS; round++) {
      Operands now = next;
      if (round == ROUNDS - 1) {
        move_on(ring);
        if (steps > 1) await_step(ring);
        gather_warp();
      }
      read_operands(&next, a_step(ring), b_step(ring), (round + 1) % ROUNDS);
      multiply_operands(sums, &now, round);
    }
  }
}

INLINE void finish_tile(const Product *p, Tile tile, Sum *sums, Ring *ring) {
  let_go(ring);
  write_sums(tile, p->alpha, sums, p->beta, p->c_data, p->c, p->d_data, p->d);
}
#endif

#define SENDS_BOXES (OUT_BOXES && OUT_RUN > 1)

INLINE void multiply_tiles(const Product *p, uint hands, Tile next, Ring *ring) {
  for (bool has_work = true; has_work;) {
    Tile tile = next;
    Sum sums[SUMS];
    UNROLL for (int sum = 0; sum < SUMS; sum++) sums[sum] = 0;
    multiply_steps(sums, ring, ((int)tile.end_k - (int)tile.first_k + TILE_K - 1) / TILE_K);
    has_work = find_work(p, &hands, &next);  // while the last step is still being multiplied
    finish_tile(p, tile, sums, ring);
  }
  if (SENDS_BOXES) await_stores();
}

GROUP_KERNEL gemm(PRODUCT_PARAMETERS, long members, __global char *maps, Layout maps_layout) {
  __asm__ volatile("//^.minnctapersm " TEXT(RESIDENTS));
  maps += get_group_id(0) % MAP_SETS * MAPS * MAP_BYTES;
  uint shared;
  __asm__ volatile(PTX(".shared .align 1024 .b8 memory[%1]; mov.u32 %0, memory;") : "=r"(shared) : "n"(SHARED_BYTES));
  __global char *map = maps + warp() * MAP_BYTES;
  uint draft = shared + DRAFTS + warp() * MAP_BYTES;
  uint a_lines = box_lines(a, A_ALONG_K, TILE_M, warp() == A_EDGE_MAP);
  uint b_lines = box_lines(b, B_ALONG_K, TILE_N, warp() == B_EDGE_MAP);
  if (warp() < B_MAP) describe(map, draft, a_data, ELEMENT, a, A_ALONG_K, members, a_lines);
  else if (warp() < D_MAP) describe(map, draft, b_data, ELEMENT, b, B_ALONG_K, members, b_lines);
  else if (warp() == D_MAP && SENDS_BOXES) describe(map, draft, d_data, sizeof(Out), d, false, members * slices, 16);
  if (warp() == WARPS && lane() < STAGES) set_up(shared + FULL(lane()), 1), set_up(shared + USED(lane()), WARPS);

  uint tiles = pieces(d.rows, TILE_M) * pieces(d.cols, TILE_N) * members * slices, hands = 0;
  Product p = {scalar(alpha, alpha_cell), scalar(beta, beta_cell), c_data, d_data, a, b, c, d, slices, tiles, maps};
  Tile tile;
  if (!find_work(&p, &hands, &tile)) return;  // meanwhile the maps are on their way
  if (warp() < MAPS) adopt(map);
  fence_copies();
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

  // With four warps to itself, the loader can hand their registers over.
  Ring ring = {shared, 0, 0, -1};
  if (warp() >= WARPS) {
    if (GROUP == 384) __asm__ volatile(PTX("setmaxnreg.dec.sync.aligned.u32 24;"));
    if (get_local_id(0) == 32 * WARPS) load_tiles(&p, hands, tile, &ring);
  } else {
    if (GROUP == 384) __asm__ volatile(PTX("setmaxnreg.inc.sync.aligned.u32 240;"));
    multiply_tiles(&p, hands, tile, &ring);
  }
}
