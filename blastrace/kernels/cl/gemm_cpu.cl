// d = alpha a b + beta c on a CPU, in one launch, with Goto's loops.
//
// A work-item is a worker with scratch of its own, and takes blocks of d in turn. For each slice of k, at most DEPTH
// long, it packs b. Then it packs a band of a, with room for PANELS tiles of full depth, which stays in L2 while it
// is used. Between slices a tile's sums wait in scratch, so that d is written, and rounded, once.
//
// A worker's scratch holds, in order: one tile, a band of a, the sums of a block, and a slice of b.

#define THIN 128        // with no more rows than this, b is not reused enough to pay for packing
#define FEW_COLUMNS 32  // the same for a, if it has no more than CACHED elements
#define CACHED (1 << 18)
#define SUMS_START (TILE + PANELS * VECTORS * DEPTH)

// Copies the part of a matrix at (row, col), both multiples of LANES, into panels that are `height` vectors high.
// A panel is column-major, and the next one follows it. Returns whether a pair has a tiny element.
OUTLINE bool pack(__global const In *data, const Layout *m, bool k_down, long row, long rows, long col, long cols,
                  __global Wide *panels, int height) {
  bool column_major = m->row_stride <= m->col_stride; // walk the source as it lies in memory
  int squares_m = pieces(rows, LANES), squares_n = pieces(cols, LANES);
  bool has_tiny = false;
  for (int outer = 0; outer < (column_major ? squares_n : squares_m); outer++)
    for (int inner = 0; inner < (column_major ? squares_m : squares_n); inner++) {
      int i = column_major ? inner : outer, j = column_major ? outer : inner;
      __global Wide *to = panels + ((long)(i / height) * squares_n + j) * LANES * height + i % height;
      has_tiny |= pack_square(data, m, k_down, row + i * LANES, col + j * LANES, to, height);
    }
  return has_tiny;
}

// The columns in which these rows of a matrix have something stored.
INLINE Range stored_in(const Layout *m, Range rows) { return (Range){rows.start - m->below, rows.stop + m->above}; }

// The part of `ks` that no triangle zeroes for these rows and columns.
INLINE Range needed(const Product *p, Range rows, Range cols, Range ks) {
  if (p->as.structure == TRIANGULAR) ks = overlap(ks, stored_in(&p->as, rows));
  if (p->bs.structure == TRIANGULAR) ks = overlap(ks, (Range){cols.start - p->bs.above, cols.stop + p->bs.below});
  return ks;
}

// Whether tiles could read a factor where it lies.
INLINE bool is_readable(const Layout *m) {
  return IN != COMPUTE ? false : m->structure == GENERAL && !(COMPLEX & m->conjugated);
}

INLINE Factor in_place(__global const In *data, const Layout *m, Range rows, Range cols) {
  return (Factor){(__global const T *)data + place(m, rows.start, cols.start), m->row_stride, m->col_stride, false};
}

INLINE Factor packed_columns(__global const In *data, const Layout *m, Range rows, Range cols, __global Wide *room) {
  int height = pieces(count(rows), LANES) + 1; // not a power of two, or the columns would share cache sets
  bool has_tiny = pack(data, m, true, rows.start, count(rows), cols.start, count(cols), room, height);
  return (Factor){(__global const T *)room, 1, height * LANES, has_tiny};
}

INLINE Factor packed_rows(__global const In *data, const Layout *m, Range rows, Range cols, __global Wide *room) {
  Layout turned = *m;
  turned.rows = m->cols, turned.cols = m->rows, turned.row_stride = m->col_stride, turned.col_stride = m->row_stride;
  Factor factor = packed_columns(data, &turned, cols, rows, room);
  return (Factor){factor.at, factor.across, factor.down, false};
}

// Sums the products over `ks` for a block of d. They go to d if `finish` is set, and else stay in scratch.
OUTLINE void multiply_block(const Product *p, Range rows, Range cols, Range ks, bool finish, __global Wide *scratch) {
  long tiles_high = pieces(count(rows), TILE_ROWS);
  __global Wide *band_of_a = scratch + TILE, *sums = scratch + SUMS_START;
  __global Wide *slice_of_b = sums + tiles_high * pieces(count(cols), TILE_COLS) * TILE;
  long terms = greater(count(ks), 1), slices = pieces(terms, DEPTH);
  long depth = pieces(terms, slices * LANES) * LANES; // the same for each
  long band_rows = PANELS * DEPTH / depth * TILE_ROWS;

  // Too few rows for a vector are multiplied as dot products. A factor is left unpacked if the other is thin, and b
  // also if it lies as well as when packed: columns 4096 bytes apart would share a cache set.
  bool is_flat = count(rows) <= LANES / 2 && count(ks) >= 4 * LANES && p->as.structure == GENERAL;
  bool dots = COMPLEX | PAIRS ? false : is_flat;
  bool is_narrow = count(cols) <= (count(rows) * count(ks) <= CACHED ? FEW_COLUMNS : TILE_COLS);
  bool leave_a = is_readable(&p->as) && (dots ? p->as.col_stride == 1 : p->as.row_stride == 1 && is_narrow);
  bool as_if_packed = p->bs.row_stride == 1 && (dots || p->bs.col_stride * sizeof(T) % 4096 != 0);
  bool leave_b = is_readable(&p->bs) && (as_if_packed || (count(rows) <= THIN && !dots));

  claim_unit();
  for (long k = ks.start; k == ks.start || k < ks.stop; k += depth) {
    Range slice = piece(ks, k, depth);
    Factor b = leave_b ? in_place(p->b, &p->bs, slice, cols) : packed_columns(p->b, &p->bs, slice, cols, slice_of_b);

    for (long top = rows.start; top < rows.stop; top += band_rows) {
      Range band = piece(rows, top, band_rows);
      Factor a = {(__global const T *)band_of_a, 1, TILE_ROWS, false};
      long panel = TILE_ROWS; // from one tile's part of a to the next one's
      if (leave_a && (dots || count(band) % LANES == 0)) {
        a = in_place(p->a, &p->as, band, slice);
      } else if (dots) {
        a = packed_rows(p->a, &p->as, band, slice, band_of_a);
      } else if (count(needed(p, band, cols, slice)) > 0) {
        a.has_tiny = pack(p->a, &p->as, false, top, count(band), k, count(slice), band_of_a, VECTORS);
        panel *= pieces(count(slice), LANES) * LANES;
      }

      for (long col = cols.start; col < cols.stop; col += TILE_COLS) {
        long tile_number = (col - cols.start) / TILE_COLS * tiles_high + (top - rows.start) / TILE_ROWS;
        __global Wide *kept = sums + tile_number * TILE;
        Factor tile_a = a;
        for (long row = top; row < band.stop; row += TILE_ROWS, kept += TILE, tile_a.at += panel) {
          Tile tile;
          tile.rows = piece(band, row, TILE_ROWS), tile.cols = piece(cols, col, TILE_COLS);
          Range all_ks = needed(p, tile.rows, tile.cols, ks), now = overlap(all_ks, slice);
          if (count(overlap(tile.cols, stored_in(&p->ds, tile.rows))) <= 0) continue;
          if (count(now) <= 0 && count(ks) > 0) continue;

          bool last = finish && now.stop == all_ks.stop;
          tile.depth = count(now);
          tile.a = from(tile_a, 0, now.start - k);
          tile.b = from(b, now.start - k, col - cols.start);
          tile.earlier = now.start == all_ks.start ? 0 : kept;
          tile.sums = !last ? kept : goes_straight(p, tile.rows, tile.cols) ? 0 : scratch;
          if (dots) {
            multiply_rows(&tile);
          } else {
            fetch_outputs(p, &tile, last);
            multiply_tile(p, &tile);
          }
          if (last && tile.sums) store_tile(p, tile.rows, tile.cols, scratch);
        }
      }
    }
  }
  release_unit();
}

#define PRODUCT_PARAMETERS \
  T alpha, Cell alpha_cell, __global const In *a, Layout as, __global const In *b, Layout bs, T beta, Cell beta_cell,  \
      __global const Out *c, Layout cs, __global Out *d, Layout ds
#define PRODUCT {scalar(alpha, alpha_cell), scalar(beta, beta_cell), a, b, c, d, as, bs, cs, ds}

// Drops a and b if alpha is 0. Returns whether there is anything to do.
INLINE bool prepare(Product *p) {
  if (!is_zero(p->alpha) && p->as.cols > 0) return true;
  p->alpha = 0, p->as.cols = 0;
  p->as.structure = p->bs.structure = GENERAL;
  return !is_one(p->beta) || p->c + p->cs.start != p->d + p->ds.start;
}

// With `share` above 0, each worker sums that many terms for all of d, and add_shares has to follow.
__kernel FULL_WIDTH void gemm(PRODUCT_PARAMETERS, __global Wide *scratch, Layout room, long block_rows, long block_cols,
                              long batch_count, long share) {
  Product p = PRODUCT;
  if (!prepare(&p)) return;
  long worker = get_global_id(0), workers = get_global_size(0);
  __global Wide *own = scratch + worker * room.batch_stride / LANES;
  Range rows = {0, ds.rows}, cols = {0, ds.cols}, ks = {0, pieces(p.as.cols, PAIRS ? 2 : 1)};
  if (share) {
    multiply_block(&p, rows, cols, piece(ks, lesser(worker * share, ks.stop), share), false, own);
    return;
  }

  long blocks_m = pieces(ds.rows, block_rows), blocks_n = pieces(ds.cols, block_cols);
  long blocks = blocks_m * blocks_n * batch_count;
  for (long round = 0; round * workers < blocks; round++) {
    // Dealing the blocks back and forth evens out the work in a triangle.
    long block = round * workers + (round % 2 ? workers - 1 - worker : worker), member = block / (blocks_m * blocks_n);
    if (block >= blocks) break;
    p.as.start = member_of(as, member).start, p.bs.start = member_of(bs, member).start;
    p.cs.start = member_of(cs, member).start, p.ds.start = member_of(ds, member).start;
    Range its_rows = piece(rows, block % blocks_m * block_rows, block_rows);
    Range its_cols = piece(cols, block / blocks_m % blocks_n * block_cols, block_cols);
    its_cols = overlap(its_cols, stored_in(&p.ds, its_rows));
    if (count(its_cols) > 0) multiply_block(&p, its_rows, its_cols, ks, true, own);
  }
}

// Adds the workers' sums, in a fixed order, and writes d. A work-item takes a tile.
__kernel FULL_WIDTH void add_shares(PRODUCT_PARAMETERS, __global Wide *scratch, Layout room, long workers) {
  Product p = PRODUCT;
  if (!prepare(&p)) return;
  Range rows = piece((Range){0, ds.rows}, get_global_id(0) * TILE_ROWS, TILE_ROWS);
  Range cols = piece((Range){0, ds.cols}, get_global_id(1) * TILE_COLS, TILE_COLS);
  if (count(overlap(cols, stored_in(&p.ds, rows))) <= 0) return;
  __global Wide *sums = scratch + SUMS_START + (get_global_id(1) * get_global_size(0) + get_global_id(0)) * TILE;
  for (long worker = 1; worker < workers; worker++)
    for (int i = 0; i < TILE; i++) sums[i] += sums[worker * room.batch_stride / LANES + i];
  store_tile(&p, rows, cols, sums);
}
