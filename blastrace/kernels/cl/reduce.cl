// Reduces vectors to a number, in a fixed order. The file before this one says how: it defines a Summary of some
// elements, with nothing_seen, summarize, merged and deliver.
//
// A group summarizes `span` elements. A lone group delivers the result. Otherwise each stores its Summary, and a
// second launch, whose span is 0, merges them. Dimension 1 is the batch.
GROUP_KERNEL reduce(long kind, long span, __global const In *x, Layout xs, __global const In *y, Layout ys, T addend,
                    Cell addend_cell, __global Summary *stored, Layout room, __global Out *result, Layout results) {
  __local Summary summaries[GROUP];
  long member = get_group_id(1);
  int item = get_local_id(0);
  stored += member * room.cols;

  Summary summary = nothing_seen();
  if (span) summary = summarize(kind, span, x, column_of(xs, member, 0), y, column_of(ys, member, 0));
  else for (long i = item; i < room.cols; i += GROUP) summary = merged(summary, stored[i]);

  summaries[item] = summary;
  for (int distance = GROUP / 2; distance > 0; distance /= 2) {
    group_barrier();
    if (item < distance) summaries[item] = merged(summaries[item], summaries[item + distance]);
  }
  if (item > 0) return;
  if (get_num_groups(0) > 1) stored[get_group_id(0)] = summaries[0];
  else deliver(kind, summaries[0], scalar(addend, addend_cell), result + member_of(results, member).start);
}
