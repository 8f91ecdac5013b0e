// Arithmetic, loads and stores on a Wide: LANES adjacent elements in one vector register.
//
// WIDTH  the Reals in a Wide; the parts of complex elements alternate, as in memory
// GROUP  the items in a work-group, which is 1 on a CPU

#define LANES (WIDTH / PARTS)
#define JOIN(name, width) name##width
#define EXPAND_AND_JOIN(name, width) JOIN(name, width)
#if WIDTH == 1
#define SIZED(name) name
#else
#define SIZED(name) EXPAND_AND_JOIN(name, WIDTH)  // such as float16 or vload16
#endif

#if DOUBLE
typedef SIZED(double) Wide;
typedef SIZED(long) WideBits;
typedef long Bits;
#define INFINITE_BITS 0x7ff0000000000000L
#define EXPONENT_STEP (1L << 52)
#else
#if COMPUTE == I32_R
typedef SIZED(int) Wide;
#else
typedef SIZED(float) Wide;
#endif
typedef SIZED(int) WideBits;
typedef int Bits;
#define INFINITE_BITS 0x7f800000
#define EXPONENT_STEP (1 << 23)
#endif

typedef union {
  Wide wide;
  WideBits bits;
  T lane[LANES];
  Bits lane_bits[WIDTH];
} Lanes;

#define OUTLINE static FULL_WIDTH __attribute__((noinline))  // one copy, to keep the first call's build short
#define ROLLED _Pragma("clang loop unroll(disable) vectorize(disable)")

// Arithmetic

#if COMPLEX
#define RETURN_PARTS(re, im) Wide joined = 0; joined.even = (re); joined.odd = (im); return joined
INLINE Wide spread(T a) { RETURN_PARTS(a.x, a.y); }
INLINE Wide real_parts(Wide a) { RETURN_PARTS(a.even, a.even); }
INLINE Wide imaginary_parts(Wide a) { RETURN_PARTS(a.odd, a.odd); }
INLINE Wide swapped_parts(Wide a) { RETURN_PARTS(a.odd, a.even); }
INLINE Wide times_i(Wide a) { RETURN_PARTS((-a).odd, a.even); }
INLINE Wide wide_conjugate_if(bool wanted, Wide a) { return a * spread((T)((Real)1, (Real)(wanted ? -1 : 1))); }
INLINE Wide wide_multiply(Wide a, Wide b) {
  return real_parts(a) * b + imaginary_parts(a) * spread((T)((Real)-1, (Real)1)) * swapped_parts(b);
}
INLINE Wide wide_multiply_add(Wide a, Wide b, Wide c) { return wide_multiply(a, b) + c; }
INLINE Wide minus_product(Wide rest, T factor, Wide a) { return rest - factor.x * a - factor.y * times_i(a); }
#else
INLINE Wide spread(T a) { return (Wide)(a); }
INLINE Wide wide_conjugate_if(bool wanted, Wide a) { return a; }
INLINE Wide wide_multiply(Wide a, Wide b) { return a * b; }
INLINE Wide wide_multiply_add(Wide a, Wide b, Wide c) { return a * b + c; }
INLINE Wide minus_product(Wide rest, T factor, Wide a) { return rest - factor * a; }
#endif

// Like `scaled`. Netlib's level 1 takes a factor as real by its type, not by its value, so there the caller says.
INLINE Wide wide_scaled_as(bool real, T factor, Wide a) {
  return real ? real_part(factor) * a : wide_multiply(spread(factor), a);
}
INLINE Wide wide_scaled(T factor, Wide a) { return wide_scaled_as(is_real(factor), factor, a); }

INLINE Wide magnitudes(Wide a) {
  Lanes value = {a}, sign = {(Wide)(Real)-0.0f};
  value.bits &= ~sign.bits;
  return value.wide;
}

#if COMPLEX
// Smith's division, which squares nothing. Both sides are first scaled by a power of two: a small divisor to between
// 1/4 and 1/2, and any other by 1/2. So no step overflows or loses digits unless the quotient does.
INLINE Wide divided(Wide a, T divisor) {
  T sizes = divisor < 0 ? -divisor : divisor;
  bool mostly_real = sizes.x >= sizes.y;
  union { Real real; Bits bits; } size = {mostly_real ? sizes.x : sizes.y}, inverse;
  inverse.bits = INFINITE_BITS - 3 * EXPONENT_STEP - (size.bits & INFINITE_BITS);
  Real scale = size.real < 0.5f ? inverse.real : 0.5f;
  Real larger = scale * (mostly_real ? divisor.x : divisor.y), smaller = scale * (mostly_real ? divisor.y : divisor.x);
  Real ratio = smaller / larger;
  return wide_scaled(mostly_real ? (T)((Real)1, -ratio) : (T)(ratio, (Real)-1), scale * a) / (larger + smaller * ratio);
}
#else
INLINE Wide divided(Wide a, T divisor) { return a / divisor; }
#endif

// Memory. A Wide may lie at any element, but a GPU moves it in one instruction only if it is aligned.

#if GROUP > 1 && LANES > 1
#define IS_ALIGNED(at) ((size_t)(at) % sizeof(Wide) == 0)
#define load_reals(at) SIZED(vload)(0, (__global const Real *)(at))
#define store_reals(at, value) SIZED(vstore)(value, 0, (__global Real *)(at))
#else
#define IS_ALIGNED(at) false
typedef Wide __attribute__((aligned(sizeof(Real)))) Unaligned;
#define load_reals(at) (*(__global const Unaligned *)(at))
#define store_reals(at, value) (*(__global Unaligned *)(at) = (value))
#endif

INLINE Wide load_wide(__global const In *at) {
#if IN == COMPUTE
  if (IS_ALIGNED(at)) return *(__global const Wide *)at;
  return load_reals(at);
#elif IN == F16_R && WIDTH == 16  // with ASK_FOR_AVX512, no built-in can take or return so wide a vector
  return (Wide)(vload_half8(0, at), vload_half8(1, at));
#elif IN == F16_R
  return SIZED(vload_half)(0, at);
#elif defined(__clang__) && GROUP == 1 && WIDTH > 1 && !COMPLEX  // some CPU compilers leave the loop below scalar
  typedef In __attribute__((ext_vector_type(WIDTH))) Narrow;
  typedef Narrow __attribute__((aligned(sizeof(In)))) UnalignedNarrow;
  Narrow stored = *(__global const UnalignedNarrow *)at;
#if IN == BF16_R
  Lanes lanes = {.bits = __builtin_convertvector(stored, WideBits) << 16};
  return lanes.wide;
#else
  return __builtin_convertvector(stored, Wide);
#endif
#else
  Lanes lanes;
  UNROLL for (int lane = 0; lane < LANES; lane++) lanes.lane[lane] = read_in(at, lane);
  return lanes.wide;
#endif
}

INLINE void store_wide(__global Out *at, Wide value) {
#if OUT == COMPUTE
  if (IS_ALIGNED(at)) *(__global Wide *)at = value;
  else store_reals(at, value);
#elif OUT == F16_R && WIDTH == 16
  vstore_half8(value.lo, 0, at);
  vstore_half8(value.hi, 1, at);
#elif OUT == F16_R
  SIZED(vstore_half)(value, 0, at);
#elif OUT == BF16_R && defined(__clang__) && GROUP == 1 && WIDTH > 1  // to_bfloat16, which some leave scalar
  typedef Out __attribute__((ext_vector_type(WIDTH))) Narrow;
  typedef Narrow __attribute__((aligned(sizeof(Out)))) UnalignedNarrow;
  Lanes lanes = {value != value ? (Wide)as_float(0x7fc00000) : value};
  WideBits rounded = (lanes.bits + 0x7fff + (lanes.bits >> 16 & 1)) >> 16;
  *(__global UnalignedNarrow *)at = __builtin_convertvector(rounded, Narrow);
#else
  Lanes lanes = {value};
  for (int lane = 0; lane < LANES; lane++) write_out(at, lane, lanes.lane[lane]);  // unrolled, it would stay scalar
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
INLINE void transpose(Wide square[LANES]) {
#if LANES > 1
  UNROLL for (int round = 1; round < LANES; round *= 2) {
    Wide dealt[LANES];
    UNROLL for (int i = 0; i < LANES / 2; i++) {
      dealt[i] = (Wide)(square[2 * i].EVEN, square[2 * i + 1].EVEN);
      dealt[i + LANES / 2] = (Wide)(square[2 * i].ODD, square[2 * i + 1].ODD);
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
