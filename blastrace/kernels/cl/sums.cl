// The reductions that add up: dot, asum and nrm2. See reduce.cl.

enum { PRODUCTS, MAGNITUDES, SQUARES };

// A sum of squares is kept between 1 / SAFE_SUM and SAFE_SUM, by scaling the elements by RESCALE or its inverse.
#if DOUBLE
#define SAFE_SUM 0x1p900
#define RESCALE 0x1p600
#else
#define SAFE_SUM 0x1p80f
#define RESCALE 0x1p88f
#endif

typedef struct {
  T sum;
  int scale;  // the elements were divided by RESCALE to this power: -1, 0 or 1
} Summary;

static inline Summary nothing_seen(void) {
  Summary summary = {from_real(0), -1};
  return summary;
}

static inline Real unscaling(int scale) { return scale > 0 ? RESCALE : scale < 0 ? 1 / RESCALE : 1; }

static inline Real sum_of_parts(Wide parts) {
  T sum = sum_of_lanes(parts);
#if COMPLEX
  return sum.x + sum.y;
#else
  return sum;
#endif
}

static inline Summary summarize(int kind, long span, __global const In *x, Column xs, __global const In *y, Column ys) {
  Summary summary = {from_real(0), 0};
  Wide sums = 0;
  if (kind == PRODUCTS) {
    EACH_WIDE(i, xs, span, xs.stride == 1 && ys.stride == 1) {
      sums = wide_multiply_add(LOAD(x, xs, i), LOAD(y, ys, i), sums);
    }
    summary.sum = sum_of_lanes(sums);
  } else if (kind == MAGNITUDES) {
    EACH_WIDE(i, xs, span, xs.stride == 1) sums += magnitudes(LOAD(x, xs, i));
    summary.sum = from_real(sum_of_parts(sums));
  } else {
    // Ordinary data needs one pass. A sum that comes out too large or too small is made again, scaled.
    for (;;) {
      Real factor = unscaling(-summary.scale);
      sums = 0;
      EACH_WIDE(i, xs, span, xs.stride == 1) {
        Wide parts = factor * LOAD(x, xs, i);
        sums = parts * parts + sums;
      }
      Real sum = sum_of_parts(sums);
      summary.sum = from_real(sum);
      if (summary.scale != 0 || !(sum > SAFE_SUM || sum < 1 / SAFE_SUM)) break;
      summary.scale = sum > 1 ? 1 : -1;
    }
  }
  return summary;
}

static inline T sum_at_scale(Summary summary, int scale) {
  Real factor = unscaling(summary.scale - scale);
  T sum = summary.sum * factor * factor;
  return scale - summary.scale == 2 ? sum * factor * factor : sum;
}

static inline Summary merged(Summary a, Summary b) {
  int scale = max(a.scale, b.scale);
  Summary summary = {sum_at_scale(a, scale) + sum_at_scale(b, scale), scale};
  return summary;
}

static inline void deliver(int kind, Summary summary, T addend, __global Out *result) {
  T value = kind == SQUARES ? from_real(sqrt(real_part(summary.sum)) * unscaling(summary.scale)) : summary.sum;
  write_out(result, 0, value + addend);
}
