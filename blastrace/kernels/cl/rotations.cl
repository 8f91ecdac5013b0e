// Constructs Givens rotations, an item for each member of the batch. Here In is T and Out is Real.

#pragma OPENCL FP_CONTRACT OFF
#define OWN(pointer, layout) (pointer + member_of(layout, get_global_id(0)).start)

#if COMPLEX

static inline Real largest_part(T a) { return fmax(fabs(a.x), fabs(a.y)); }
static inline Real modulus(T a) { return hypot(a.x, a.y); }

__kernel void rotg(__global T *a, Layout as, __global T *b, Layout bs, __global Real *c, Layout cs, __global T *s,
                   Layout ss) {
  a = OWN(a, as), b = OWN(b, bs), c = OWN(c, cs), s = OWN(s, ss);
  T f = *a, g = *b;
  if (is_zero(g)) {
    *c = 1, *s = from_real(0);
    return;
  }
  T phase = is_zero(f) ? from_real(1) : f / largest_part(f);
  phase /= modulus(phase);
  Real scale = fmax(largest_part(f), largest_part(g));
  f /= scale, g /= scale;
  Real norm = sqrt(f.x * f.x + f.y * f.y + g.x * g.x + g.y * g.y);
  *c = modulus(f) / norm;
  *s = multiply(phase, conjugate(g)) / norm;
  *a = phase * norm * scale;
}

#else

__kernel void rotg(__global T *a, Layout as, __global T *b, Layout bs, __global T *c, Layout cs, __global T *s,
                   Layout ss) {
  a = OWN(a, as), b = OWN(b, bs), c = OWN(c, cs), s = OWN(s, ss);
  T f = *a, g = *b;
  if (g == 0) {
    *c = 1, *s = 0, *b = 0;
  } else if (f == 0) {
    *c = 0, *s = 1, *a = g, *b = 1;
  } else {
    // r takes the sign of the larger input.
    bool f_is_larger = fabs(f) > fabs(g);
    T scale = f_is_larger ? f : g;
    f /= scale, g /= scale;
    T norm = sqrt(f * f + g * g), cosine = f / norm, sine = g / norm;
    *c = cosine, *s = sine, *a = scale * norm;
    *b = f_is_larger ? sine : cosine != 0 ? 1 / cosine : 1;
  }
}

// Netlib's limits, which it rounds differently in each precision.
#define GAMMA 4096
#if DOUBLE
#define LOWEST 5.9604645e-8
#define HIGHEST 16777216.0
#else
#define LOWEST 5.96046e-8f
#define HIGHEST 1.67772e7f
#endif

// What brings a weight one step toward those limits when squared, or 1 if it needs or allows none.
static inline T rescaling(T weight) {
  if (weight == 0 || !isfinite(weight)) return 1;
  return fabs(weight) <= LOWEST ? GAMMA : fabs(weight) >= HIGHEST ? (T)1 / GAMMA : 1;
}

// H is kept whole throughout. The flag says which of its entries are implied, and so are left out of param.
__kernel void rotmg(__global T *d1_at, Layout d1s, __global T *d2_at, Layout d2s, __global T *x1_at, Layout x1s,
                    __global const T *y1_at, Layout y1s, __global T *param, Layout params) {
  d1_at = OWN(d1_at, d1s), d2_at = OWN(d2_at, d2s), x1_at = OWN(x1_at, x1s), param = OWN(param, params);
  T d1 = *d1_at, d2 = *d2_at, x1 = *x1_at, y1 = *OWN(y1_at, y1s);
  T p1 = d1 * x1, p2 = d2 * y1, q1 = p1 * x1, q2 = p2 * y1;
  if (!(d1 < 0) && p2 == 0) {
    param[0] = -2;
    return;
  }

  T flag, h11, h21, h12, h22;
  bool possible = !(d1 < 0);
  if (fabs(q1) > fabs(q2)) {
    flag = 0, h11 = 1, h21 = -y1 / x1, h12 = p2 / p1, h22 = 1;
    T u = 1 - h12 * h21;
    possible &= u > 0;
    d1 /= u, d2 /= u, x1 *= u;
  } else {
    flag = 1, h11 = p1 / p2, h21 = -1, h12 = 1, h22 = x1 / y1;
    T u = 1 + h11 * h22, old_d1 = d1;
    possible &= !(q2 < 0);
    d1 = d2 / u, d2 = old_d1 / u, x1 = y1 * u;
  }
  if (!possible) flag = -1, h11 = h21 = h12 = h22 = d1 = d2 = x1 = 0;

  for (T step = rescaling(d1); step != 1; step = rescaling(d1))
    flag = -1, d1 *= step * step, x1 /= step, h11 /= step, h12 /= step;
  for (T step = rescaling(d2); step != 1; step = rescaling(d2))
    flag = -1, d2 *= step * step, h21 /= step, h22 /= step;

  *d1_at = d1, *d2_at = d2, *x1_at = x1, param[0] = flag;
  if (flag != 0) param[1] = h11, param[4] = h22;
  if (flag != 1) param[2] = h21, param[3] = h12;
}

#endif
