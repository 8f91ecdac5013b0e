// What every program starts with: types, arithmetic and the layout of operands.
//
// COMPUTE  the type of the arithmetic, T, whose components are Real
// IN       how inputs are stored, as In; read_in gives a T
// OUT      how outputs are stored, as Out; read_out gives a T and write_out takes one

#define F16_R 1
#define BF16_R 2
#define F32_R 3
#define F64_R 4
#define F32_C 5
#define F64_C 6
#define I8_R 7
#define I32_R 8
#define I64_R 9

#define IS_COMPLEX(type) ((type) == F32_C || (type) == F64_C)
#define COMPLEX IS_COMPLEX(COMPUTE)
#define PARTS (COMPLEX ? 2 : 1)
#define DOUBLE (COMPUTE == F64_R || COMPUTE == F64_C)

#ifdef ASK_FOR_AVX512
#define FULL_WIDTH __attribute__((min_vector_width(512), target("avx512f")))
#elif defined(__x86_64__)
#define FULL_WIDTH __attribute__((min_vector_width(512)))  // or Clang splits AVX-512 vectors in two
#else
#define FULL_WIDTH
#endif
#define GROUP_KERNEL __kernel FULL_WIDTH __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define INLINE static inline FULL_WIDTH __attribute__((always_inline))  // or arrays would leave the registers
#define UNROLL _Pragma("unroll")

// Some builds of PoCL inline no built-in function, so a CPU's hot loops do without min, max, fabs, vload and vstore.
INLINE long lesser(long x, long y) { return x < y ? x : y; }
INLINE long greater(long x, long y) { return x > y ? x : y; }
INLINE long pieces(long total, long size) { return (total + size - 1) / size; }

#if DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double Real;
typedef double2 Pair;
#elif COMPUTE == I32_R
typedef int Real;
#else
typedef float Real;
typedef float2 Pair;
#endif

// Arithmetic

#if COMPLEX
typedef Pair T;
#define from_real(x) ((T)((Real)(x), (Real)0))
#define real_part(a) ((a).x)
#define imaginary_part(a) ((a).y)
static inline bool is_real(T a) { return a.y == 0; }
static inline bool is_zero(T a) { return a.x == 0 && a.y == 0; }
static inline bool is_one(T a) { return a.x == 1 && a.y == 0; }
static inline T conjugate(T a) { return (T)(a.x, -a.y); }
static inline T multiply(T a, T b) { return (T)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
static inline T multiply_add(T a, T b, T c) { return a.y * (T)(-b.y, b.x) + (a.x * b + c); }
#else
typedef Real T;
#define from_real(x) ((T)(x))
#define real_part(a) (a)
#define imaginary_part(a) ((Real)0)
static inline bool is_real(T a) { return true; }
static inline bool is_zero(T a) { return a == 0; }
static inline bool is_one(T a) { return a == 1; }
static inline T conjugate(T a) { return a; }
static inline T multiply(T a, T b) { return a * b; }
static inline T multiply_add(T a, T b, T c) { return a * b + c; }
#endif

static inline T conjugate_if(bool wanted, T a) { return wanted ? conjugate(a) : a; }

// A real factor scales each part alone, so that an infinite part does not make a NaN of the other.
INLINE T scaled(T factor, T a) { return is_real(factor) ? real_part(factor) * a : multiply(factor, a); }

// A scalar argument is a value and a Cell, which is null unless the scalar lies on the device.
typedef __global const T *Cell;
static inline T scalar(T value, Cell cell) { return cell ? *cell : value; }

// Storage

static inline float from_bfloat16(ushort bits) { return as_float((uint)bits << 16); }

// Rounds to nearest even. A NaN is set apart, since the carry could turn it into a zero or an infinity.
static inline ushort to_bfloat16(float x) {
  uint bits = as_uint(x);
  return x != x ? 0x7fc0 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

#if IN == F16_R
typedef half In;
#define read_in(p, i) vload_half(i, p)
#elif IN == BF16_R
typedef ushort In;
#define read_in(p, i) from_bfloat16((p)[i])
#elif IN == COMPUTE
typedef T In;
#define read_in(p, i) ((p)[i])
#else
#if IN == I8_R
typedef char In;
#elif IN == F32_R
typedef float In;
#else
typedef Real In;
#endif
#define read_in(p, i) from_real((p)[i])
#endif

#if OUT == F16_R
typedef half Out;
#define read_out(p, i) vload_half(i, p)
#define write_out(p, i, value) vstore_half(value, i, p)
#elif OUT == BF16_R
typedef ushort Out;
#define read_out(p, i) from_bfloat16((p)[i])
#define write_out(p, i, value) ((p)[i] = to_bfloat16(value))
#elif OUT == COMPUTE
typedef T Out;
#define read_out(p, i) ((p)[i])
#define write_out(p, i, value) ((p)[i] = (value))
#else
#if OUT == I32_R
typedef int Out;
#elif OUT == I64_R
typedef long Out;
#elif OUT == F32_R
typedef float Out;
#else
typedef Real Out;
#endif
#define read_out(p, i) from_real((p)[i])
#define write_out(p, i, value) ((p)[i] = (Out)real_part(value))
#endif

// Layout

enum { GENERAL, SYMMETRIC, HERMITIAN, TRIANGULAR };

// An operand is a pointer and this. Element (i, j) is stored if -above <= i - j <= below. A vector is one column,
// a band has a column stride one short of its leading dimension, and the columns of a packed matrix grow or shrink.
typedef struct {
  long rows, cols, start, row_stride, col_stride, below, above, batch_stride;
  int row_growth, col_growth, structure, unit_diagonal, conjugated, padding;
} Layout;

// No function may change a struct that it was passed: Mesa 22 would change the caller's.
static inline Layout member_of(const Layout batch, long member) {
  Layout layout = batch;
  layout.start += member * batch.batch_stride;
  return layout;
}

static inline bool is_stored(Layout m, long i, long j) { return i - j <= m.below && j - i <= m.above; }

static inline long position(Layout m, long i, long j) {
  return m.start + i * m.row_stride + j * m.col_stride + m.row_growth * (i * (i - 1) / 2) +
         m.col_growth * (j * (j - 1) / 2);
}

// Element (i, j) of the matrix that the layout stands for. It reads only what BLAS allows to be read.
static inline T element(__global const In *data, Layout m, long i, long j) {
  if (i == j && m.unit_diagonal) return from_real(1);
  bool stored = is_stored(m, i, j), mirrors = m.structure == SYMMETRIC || m.structure == HERMITIAN;
  if (!stored && !(mirrors && is_stored(m, j, i))) return from_real(0);
  T value = read_in(data, stored ? position(m, i, j) : position(m, j, i));
  if (m.structure == HERMITIAN && i == j) return from_real(real_part(value));
  return conjugate_if(m.conjugated != (m.structure == HERMITIAN && !stored), value);
}
