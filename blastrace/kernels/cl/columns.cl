// Walks down the columns of an operand a Wide at a time, whatever their stride and whichever part is stored.

#if GROUP > 1
#define group_barrier() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define EACH_LANE(lane) UNROLL for (int lane = 0; lane < LANES; lane++)  // keeps Lanes in registers
#else
#define group_barrier()
#define EACH_LANE(lane) _Pragma("nounroll") for (int lane = 0; lane < LANES; lane++)  // keeps builds short
#endif

static inline T sum_of_lanes(Wide a) {
  Lanes lanes = {a};
  T sum = from_real(0);
  EACH_LANE(lane) sum += lanes.lane[lane];
  return sum;
}

// A factor of 1 does not multiply, which would make a NaN of a complex infinity.
static inline T weighted(T factor, T a) { return is_one(factor) ? a : multiply(factor, a); }
static inline Wide wide_weighted(T factor, Wide a) { return is_one(factor) ? a : wide_multiply(spread(factor), a); }

static inline T quotient(T a, T divisor) {
  Lanes lanes = {divided(spread(a), divisor)};
  return lanes.lane[0];
}

// The stored part of a column: rows first <= i < end.
typedef struct {
  long start, stride, first, end;
  int conjugated;
} Column;

static inline Column column_of(Layout batch, long member, long j) {
  long first = j - batch.above, end = j + batch.below + 1;
  Column column = {position(member_of(batch, member), 0, j), batch.row_stride, first > 0 ? first : 0,
                   end < batch.rows ? end : batch.rows, batch.conjugated};
  return column;
}

INLINE long row_at(Column column, long i) { return column.start + i * column.stride; }
static inline bool has_row(Column column, long i) { return column.first <= i && i < column.end; }

static inline bool is_whole(Column column, long i) {
  return column.stride == 1 && column.first <= i && i + LANES <= column.end;
}

#if WIDTH > 1
__constant Bits part_numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

// Which lanes of the Wide at row i are stored.
static inline WideBits stored_lanes(Column column, long i) {
  WideBits lanes = SIZED(vload)(0, part_numbers) / PARTS;
  Bits first = clamp(column.first - i, 0L, (long)LANES), end = clamp(column.end - i, 0L, (long)LANES);
  return lanes >= first && lanes < end;
}
#endif

// The elements from row i on, with zeros for those that are not stored.
static inline Wide load(__global const In *data, Column column, long i) {
  Wide value;
  if (is_whole(column, i)) {
    value = load_wide(data + column.start + i);
  } else {
    Lanes lanes = {(Wide)0};
    EACH_LANE(lane) {
      if (has_row(column, i + lane)) lanes.lane[lane] = read_in(data, row_at(column, i + lane));
    }
    value = lanes.wide;
  }
  return column.conjugated ? wide_conjugate_if(true, value) : value;
}

static inline void store(__global Out *data, Column column, long i, Wide value) {
  if (is_whole(column, i)) {
    store_wide(data + column.start + i, value);
  } else {
    Lanes lanes = {value};
    EACH_LANE(lane) {
      if (has_row(column, i + lane)) write_out(data, row_at(column, i + lane), lanes.lane[lane]);
    }
  }
}

// Visits a column's rows in this group's span, a Wide at a time. Dimension 0 counts spans. The body reads and writes
// with LOAD and STORE, and `contiguous` says whether all its columns have a stride of 1.
#define IN_SPAN(i, column, span)                                                             \
  long top = get_group_id(0) * (long)(span), bottom = min(top + (long)(span), (column).end), \
       i = max(top, (column).first / LANES * LANES) + get_local_id(0) * LANES; i < bottom
#if GROUP > 1
#define EACH_WIDE(i, column, span, contiguous) for (IN_SPAN(i, column, span); i += GROUP * LANES)
#define MAY_BE_AT_EDGE true
#define LOAD load
#define STORE store
#else
// Unrolling gives a CPU two copies of the body, which take turns: one without tests, for all the whole Wides that lie
// ahead, and one for a single Wide at an edge.
#define INNER_STOP(i, column, contiguous) ((contiguous) && i >= (column).first ? bottom - LANES + 1 : i)
#define EACH_WIDE(i, column, span, contiguous)           \
  for (IN_SPAN(i, column, span);)                        \
    UNROLL for (int at_edge = 0; at_edge < 2; at_edge++) \
      for (long stop = at_edge ? i + (i < bottom) : INNER_STOP(i, column, contiguous); i < stop; i += LANES)
#define MAY_BE_AT_EDGE at_edge
#define BYTES_AHEAD 512  // further gains nothing
INLINE Wide load_inner(__global const In *data, Column column, long i) {
  fetch_soon(data + column.start + i + BYTES_AHEAD / sizeof(In));
  return wide_conjugate_if(column.conjugated, load_wide(data + column.start + i));
}
#define LOAD(data, column, i) (at_edge ? load(data, column, i) : load_inner(data, column, i))
#define STORE(data, column, i, value) \
  (at_edge ? store(data, column, i, value) : store_wide(data + (column).start + i, value))
#endif
