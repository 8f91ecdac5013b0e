// Arithmetic, loads and stores on a Wide: LANES elements that follow one another down a column.
//
// WIDTH  the Reals in a Wide; the parts of complex elements alternate, as in memory
// LANES  the elements that are loaded and stored at once
// GROUP  the items in a work-group, which is 1 on a CPU

#define JOINED(name, width) name##width
#define SIZED(name, width) JOINED(name, width)
#define PARTS (COMPLEX ? 2 : 1)

#if DOUBLE
typedef long Bits;
typedef SIZED(double, WIDTH) Wide;
typedef SIZED(long, WIDTH) WideBits;
#else
typedef int Bits;
typedef SIZED(float, WIDTH) Wide;
typedef SIZED(int, WIDTH) WideBits;
#endif

typedef union {
  Wide wide;
  WideBits bits;
  T lane[WIDTH / PARTS];
  Bits lane_bits[WIDTH];
} Lanes;

#ifdef __x86_64__
#define FULL_WIDTH __attribute__((min_vector_width(512)))  // or Clang splits AVX-512 vectors in two
#else
#define FULL_WIDTH
#endif

#define GROUP_KERNEL __kernel FULL_WIDTH __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#if GROUP > 1
#define group_barrier() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define EACH_LANE(lane) _Pragma("unroll") for (int lane = 0; lane < LANES; lane++)  // keeps Lanes in registers
#else
#define group_barrier()
#define EACH_LANE(lane) _Pragma("nounroll") for (int lane = 0; lane < LANES; lane++)  // keeps builds short
#endif

// Arithmetic

#if COMPLEX
#define JOIN_PARTS(re, im) Wide joined = 0; joined.even = (re); joined.odd = (im); return joined
static inline Wide spread(T a) { JOIN_PARTS(a.x, a.y); }
static inline Wide real_parts(Wide a) { JOIN_PARTS(a.even, a.even); }
static inline Wide imaginary_parts(Wide a) { JOIN_PARTS(a.odd, a.odd); }
static inline Wide swapped_parts(Wide a) { JOIN_PARTS(a.odd, a.even); }
static inline Wide wide_conjugate_if(bool wanted, Wide a) { return a * spread((T)((Real)1, (Real)(wanted ? -1 : 1))); }
static inline Wide wide_multiply(Wide a, Wide b) {
  return real_parts(a) * b + imaginary_parts(a) * spread((T)((Real)-1, (Real)1)) * swapped_parts(b);
}
static inline Wide wide_multiply_add(Wide a, Wide b, Wide c) { return wide_multiply(a, b) + c; }
#else
static inline Wide spread(T a) { return (Wide)(a); }
static inline Wide wide_conjugate_if(bool wanted, Wide a) { return a; }
static inline Wide wide_multiply(Wide a, Wide b) { return a * b; }
static inline Wide wide_multiply_add(Wide a, Wide b, Wide c) { return a * b + c; }
#endif

// A real factor scales each part alone, so that an infinite part does not make a NaN of the other.
static inline Wide scaled(T factor, bool is_real, Wide a) {
  return is_real ? real_part(factor) * a : wide_multiply(spread(factor), a);
}

static inline T sum_of_lanes(Wide a) {
  Lanes lanes = {a};
  T sum = from_real(0);
  EACH_LANE(lane) sum += lanes.lane[lane];
  return sum;
}

// Memory

// The stored part of a column: element i lies at start + i * stride, for first <= i < end.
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

static inline bool has_row(Column column, long i) { return column.first <= i && i < column.end; }

static inline bool is_whole(Column column, long i) {
  return LANES * PARTS == WIDTH && column.stride == 1 && column.first <= i && i + LANES <= column.end;
}

__constant Bits part_numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

// Which lanes of the Wide at row i are stored.
static inline WideBits stored_lanes(Column column, long i) {
  WideBits lanes = SIZED(vload, WIDTH)(0, part_numbers) / PARTS;
  Bits first = clamp(column.first - i, 0L, (long)LANES), end = clamp(column.end - i, 0L, (long)LANES);
  return lanes >= first && lanes < end;
}

// Some builds of PoCL inline no built-in function, so the hot loops of CPUs do without vload, vstore and fabs.
#ifdef __x86_64__
typedef Wide __attribute__((aligned(sizeof(Real)))) LooseWide;
#define load_reals(at) (*(__global const LooseWide *)(at))
#define store_reals(at, value) (*(__global LooseWide *)(at) = (value))
#else
#define load_reals(at) SIZED(vload, WIDTH)(0, (__global const Real *)(at))
#define store_reals(at, value) SIZED(vstore, WIDTH)(value, 0, (__global Real *)(at))
#endif

static inline Wide magnitudes(Wide a) {
  Lanes value = {a}, sign = {(Wide)(Real)-0.0f};
  value.bits &= ~sign.bits;
  return value.wide;
}

// A GPU moves a Wide in one instruction only if it is aligned.
#define IS_ALIGNED(pointer) (GROUP > 1 && (size_t)(pointer) % sizeof(Wide) == 0)

static inline Wide load_whole(__global const In *at) {
#if IN == COMPUTE
  if (IS_ALIGNED(at)) return *(__global const Wide *)at;
  return load_reals(at);
#elif IN == F16_R
  return SIZED(vload_half, WIDTH)(0, at);
#elif IN == BF16_R
  return SIZED(as_float, WIDTH)(SIZED(convert_uint, WIDTH)(SIZED(vload, WIDTH)(0, at)) << 16);
#else
  return SIZED(convert_double, WIDTH)(SIZED(vload, WIDTH)(0, at));
#endif
}

static inline void store_whole(__global Out *at, Wide value) {
#if OUT == COMPUTE
  if (IS_ALIGNED(at)) *(__global Wide *)at = value;
  else store_reals(at, value);
#elif OUT == F16_R
  SIZED(vstore_half, WIDTH)(value, 0, at);
#else
  Lanes lanes = {value};
  for (int lane = 0; lane < LANES; lane++) write_out(at, lane, lanes.lane[lane]);
#endif
}

// The elements from row i on, with zeros for those that are not stored.
static inline Wide load(__global const In *data, Column column, long i) {
  Wide value;
  if (is_whole(column, i)) {
    value = load_whole(data + column.start + i);
  } else {
    Lanes lanes = {(Wide)0};
    EACH_LANE(lane) {
      if (has_row(column, i + lane)) lanes.lane[lane] = read_in(data, column.start + (i + lane) * column.stride);
    }
    value = lanes.wide;
  }
  return column.conjugated ? wide_conjugate_if(true, value) : value;
}

static inline void store(__global Out *data, Column column, long i, Wide value) {
  if (is_whole(column, i)) {
    store_whole(data + column.start + i, value);
  } else {
    Lanes lanes = {value};
    EACH_LANE(lane) {
      if (has_row(column, i + lane)) write_out(data, column.start + (i + lane) * column.stride, lanes.lane[lane]);
    }
  }
}

// Visits a column's rows in this group's span, a Wide at a time. Dimension 0 counts spans. The body reads and writes
// with LOAD and STORE, and `contiguous` says whether all its columns have a stride of 1.
#define IN_SPAN(i, column, span)                                                                 \
  long top = get_group_id(0) * (long)(span), bottom = min(top + (long)(span), (column).end),     \
       i = max(top, (column).first / LANES * LANES) + get_local_id(0) * LANES;                   \
  i < bottom
#if GROUP > 1 || LANES * PARTS < WIDTH
#define EACH_WIDE(i, column, span, contiguous) for (IN_SPAN(i, column, span); i += GROUP * LANES)
#define MAY_BE_AT_EDGE true
#define LOAD load
#define STORE store
#else
// Unrolling gives a CPU two copies of the body: one for a Wide at an edge, and one without tests for those between.
#define EACH_WIDE(i, column, span, contiguous)                                                   \
  for (IN_SPAN(i, column, span);)                                                                \
    _Pragma("unroll") for (int at_edge = 0; at_edge < 2; at_edge++)                              \
      for (long stop = at_edge ? i + (i < bottom) : (contiguous) && i >= (column).first ? bottom - LANES + 1 : i; \
           i < stop; i += LANES)
#define MAY_BE_AT_EDGE at_edge
#define LOAD(data, column, i) \
  (at_edge ? load(data, column, i) : wide_conjugate_if((column).conjugated, load_whole(data + (column).start + i)))
#define STORE(data, column, i, value) \
  (at_edge ? store(data, column, i, value) : store_whole(data + (column).start + i, value))
#endif
