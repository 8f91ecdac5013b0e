// Hopper's copy engine (TMA), which moves boxes of lines between a matrix and shared memory, and the barriers that
// go with it. It follows gemm_tensor.cl.

// A barrier lies in shared memory and is passed again and again. `round` counts how often.

#define BARRIER_BYTES 8

INLINE void set_up(uint barrier, uint arrivals) {
  __asm__ volatile(PTX("mbarrier.init.shared::cta.b64 [%0], %1;") ::"r"(barrier), "r"(arrivals) : "memory");
}

INLINE void arrive(uint barrier) {
  __asm__ volatile(PTX("mbarrier.arrive.shared::cta.b64 _, [%0];") ::"r"(barrier) : "memory");
}

// Arrives, and keeps the barrier shut until so many bytes have landed.
INLINE void expect(uint barrier, uint bytes) {
  __asm__ volatile(PTX("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;") ::"r"(barrier), "r"(bytes) : "memory");
}

INLINE void await(uint barrier, uint round) {
  __asm__ volatile(PTX("{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
                       "@!done bra again; }") ::"r"(barrier), "r"(round % 2) : "memory");
}

// Keeps the copy engine from overtaking this item's reads and writes of shared memory. No barrier does that.
INLINE void fence_copies(void) { __asm__ volatile(PTX("fence.proxy.async.shared::cta;") ::: "memory"); }

// A map describes a batch to the copy engine, as members made of lines made of bytes.

#define MAP_BYTES 128
#define SET(field, bits, value) "tensormap.replace.tile." field ".shared::cta.b1024.b" #bits " [%0], " value ";"

// One warp writes a map. Only a kernel can, since OpenCL keeps addresses from the host. It drafts the map in shared
// memory, and all the groups that share `map` write the same bytes to it.
INLINE void describe(__global char *map, uint draft, __global const void *data, uint element, Layout m, bool by_rows,
                     uint members, uint box_lines) {
  uint bytes = (by_rows ? m.cols : m.rows) * element, lines = by_rows ? m.rows : m.cols;
  long line_stride = (by_rows ? m.row_stride : m.col_stride) * element;
  __asm__ volatile(PTX("st.shared.b32 [%0], 0;") ::"r"(draft + 4 * lane()) : "memory");
  gather_warp();
  if (lane() == 0)
    __asm__ volatile(PTX(SET("global_address", 64, "%1") SET("rank", 32, "2") SET("swizzle_mode", 32, "3")
                         SET("global_dim", 32, "0, %2") SET("global_dim", 32, "1, %3") SET("global_dim", 32, "2, %4")
                         SET("global_stride", 64, "0, %5") SET("global_stride", 64, "1, %6")
                         SET("box_dim", 32, "0, " TEXT(LINE)) SET("element_stride", 32, "0, 1")
                         SET("box_dim", 32, "1, %7") SET("element_stride", 32, "1, 1")
                         SET("box_dim", 32, "2, 1") SET("element_stride", 32, "2, 1"))
                     ::"r"(draft), "l"((__global const char *)data + m.start * element), "r"(bytes), "r"(lines),
                     "r"(members), "l"(line_stride), "l"(m.batch_stride * element), "r"(box_lines) : "memory");
  gather_warp();
  __asm__ volatile(PTX("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned"
                       " [%0], [%1], 128;") ::"l"(map), "r"(draft) : "memory");
}

// The warp that wrote a map waits for it to land, and makes the copy engine forget what an earlier launch kept there.
// After a barrier, the whole group can use it.
INLINE void adopt(__global char *map) {
  __asm__ volatile(PTX("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;"
                       "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;") ::"l"(map) : "memory");
}

// A box's place in a batch is its first byte in a line, its first line and its member. What lies outside the batch is
// loaded as zeros, and not stored.

INLINE void load_box(uint target, __global char *map, int3 place, uint barrier) {
  __asm__ volatile(PTX("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                       " [%0], [%1, {%2, %3, %4}], [%5];")
                   ::"r"(target), "l"(map), "r"(place.x), "r"(place.y), "r"(place.z), "r"(barrier) : "memory");
}

INLINE void store_box(uint source, __global char *map, int3 place) {
  __asm__ volatile(PTX("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%1, {%2, %3, %4}], [%0];"
                       "cp.async.bulk.commit_group;")
                   ::"r"(source), "l"(map), "r"(place.x), "r"(place.y), "r"(place.z) : "memory");
}

// Waits until this item's stores have left shared memory.
INLINE void await_stores(void) { __asm__ volatile(PTX("cp.async.bulk.wait_group.read 0;") ::: "memory"); }
