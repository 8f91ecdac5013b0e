// target = source, converted to another type. A group takes SPAN rows of one column. Dimension 1 counts columns, and
// dimension 2 the batch.
//
// PART          the C type of the source's numbers, unless they are In
// SOURCE_PARTS  2 where they are complex, else 1

#ifdef PART
static inline T read_source(__global const PART *source, long at) {
#if SOURCE_PARTS == 2
  return (T)((Real)source[2 * at], (Real)source[2 * at + 1]);
#else
  return from_real(source[at]);
#endif
}
#else
#define PART In
#define read_source(source, at) from_real(read_in(source, at))
#endif

GROUP_KERNEL convert(__global const PART *source, Layout sources, __global Out *target, Layout targets) {
  long top = get_group_id(0) * (long)SPAN, bottom = lesser(top + SPAN, targets.rows), j = get_group_id(1);
  Layout from = member_of(sources, get_group_id(2)), to = member_of(targets, get_group_id(2));
  for (long i = top + get_local_id(0); i < bottom; i += GROUP) {
    write_out(target, position(to, i, j), read_source(source, position(from, i, j)));
  }
}
