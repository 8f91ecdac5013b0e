// Copies a scalar that lies on the device into a Cell.
__kernel void fetch_scalar(__global const In *source, Layout from, __global T *cell, Layout to) {
  cell[to.start] = conjugate_if(from.conjugated, read_in(source, from.start));
}
