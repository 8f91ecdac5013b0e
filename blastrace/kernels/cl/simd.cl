// Explicit vectors for level 3. A V has WIDTH Reals, which are LANES elements: complex ones stay interleaved.

#define PARTS (COMPLEX ? 2 : 1)
#define LANES (WIDTH / PARTS)
#define PASTE(name, width) name##width
#define WITH_WIDTH(name, width) PASTE(name, width)
#define WIDE(name) WITH_WIDTH(name, WIDTH) // such as float16 or vload16

#ifdef ASK_FOR_AVX512
#define FULL_WIDTH __attribute__((min_vector_width(512), target("avx512f")))
#elif defined(__x86_64__)
#define FULL_WIDTH __attribute__((min_vector_width(512))) // or Clang splits AVX-512 vectors in two
#else
#define FULL_WIDTH
#endif
#define INLINE static inline FULL_WIDTH __attribute__((always_inline))
#define OUTLINE static FULL_WIDTH __attribute__((noinline)) // one copy, to keep the first call's build short
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("clang loop unroll(disable) vectorize(disable)")

#if LANES == 1
typedef T V;
#elif DOUBLE
typedef WIDE(double) V;
#elif COMPUTE == I32_R
typedef WIDE(int) V;
#else
typedef WIDE(float) V;
#endif

typedef union {
  V vector;
  T lane[LANES];
} Lanes;

// Where PoCL's library was built for another processor, it inlines no built-in function. So hot code does without
// min, max, vload and vstore.
typedef V Unaligned __attribute__((aligned(sizeof(Real))));
INLINE long lesser(long x, long y) { return x < y ? x : y; }
INLINE long greater(long x, long y) { return x > y ? x : y; }
INLINE long pieces(long total, long size) { return (total + size - 1) / size; }

// Arithmetic. A real factor scales each part alone, so that an infinite part does not make a NaN of the other.

#if COMPLEX
INLINE V conjugate_vector_if(bool wanted, V v) {
  if (wanted) v.odd = -v.odd;
  return v;
}
INLINE V times_i(V v) {
  V turned = v;
  turned.even = (-v).odd;
  turned.odd = v.even;
  return turned;
}
INLINE T times(T factor, T x) { return factor.y == 0 ? factor.x * x : multiply(factor, x); }
INLINE V scaled(T factor, V v) { return factor.y == 0 ? factor.x * v : factor.x * v + factor.y * times_i(v); }
INLINE V minus_product(V rest, T factor, V v) { return rest - factor.x * v - factor.y * times_i(v); }
#else
INLINE V conjugate_vector_if(bool wanted, V v) { return v; }
INLINE T times(T factor, T x) { return factor * x; }
INLINE V scaled(T factor, V v) { return factor * v; }
INLINE V minus_product(V rest, T factor, V v) { return rest - factor * v; }
#endif

INLINE T total_of(V v) {
  Lanes lanes = {v};
  UNROLL for (int half_way = LANES / 2; half_way > 0; half_way /= 2)
    UNROLL for (int i = 0; i < LANES / 2; i++) if (i < half_way) lanes.lane[i] += lanes.lane[i + half_way];
  return lanes.lane[0];
}

// Storage: LANES adjacent elements, at any alignment.

#define read_reals(p, i) (*(__global const Unaligned *)((p) + (i)))
#define EACH_LANE(lane) UNROLL for (int lane = 0; lane < LANES; lane++) // the compiler joins these into vectors

INLINE V read_in_vector(__global const In *p, long i) {
#if IN == COMPUTE
  return read_reals(p, i);
#elif IN == F16_R && WIDTH == 16 // with ASK_FOR_AVX512, no built-in can take or return so wide a vector
  return (V)(vload_half8(0, p + i), vload_half8(1, p + i));
#elif IN == F16_R
  return WIDE(vload_half)(0, p + i);
#else
  Lanes lanes;
  EACH_LANE(lane) lanes.lane[lane] = read_in(p, i + lane);
  return lanes.vector;
#endif
}

// An output is either of the compute type or of the inputs' type.
INLINE V read_out_vector(__global const Out *p, long i) {
#if OUT == COMPUTE
  return read_reals(p, i);
#else
  return read_in_vector(p, i);
#endif
}

INLINE void write_out_vector(__global Out *p, long i, V v) {
#if OUT == COMPUTE
  *(__global Unaligned *)(p + i) = v;
#elif OUT == F16_R && WIDTH == 16
  vstore_half8(v.lo, 0, p + i);
  vstore_half8(v.hi, 1, p + i);
#elif OUT == F16_R
  WIDE(vstore_half)(v, 0, p + i);
#else
  Lanes lanes = {v};
  EACH_LANE(lane) write_out(p, i + lane, lanes.lane[lane]);
#endif
}

// Transposition

#if !COMPLEX
#define EVEN even
#define ODD odd
#elif WIDTH == 16
#define EVEN s014589cd
#define ODD s2367abef
#elif WIDTH == 8
#define EVEN s0145
#define ODD s2367
#else
#define EVEN lo
#define ODD hi
#endif

// Each round deals the even elements to the first half of the square and the odd ones to the second.
INLINE void transpose(V square[LANES]) {
#if LANES > 1
  UNROLL for (int round = 1; round < LANES; round *= 2) {
    V dealt[LANES];
    UNROLL for (int i = 0; i < LANES / 2; i++) {
      dealt[i] = (V)(square[2 * i].EVEN, square[2 * i + 1].EVEN);
      dealt[i + LANES / 2] = (V)(square[2 * i].ODD, square[2 * i + 1].ODD);
    }
    UNROLL for (int i = 0; i < LANES; i++) square[i] = dealt[i];
  }
#endif
}

// OpenCL's own prefetch does nothing on PoCL. This one never faults, whatever the address.
#if defined(__x86_64__) || defined(__aarch64__)
#define fetch_soon(address) __builtin_prefetch((const void *)(size_t)(address))
#else
#define fetch_soon(address)
#endif
