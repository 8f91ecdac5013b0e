// A few routines under another library's conventions: -DF2C, -DRESULT_FIRST or -DWIDE.
#include <complex.h>
#include <math.h>

#ifdef WIDE
typedef long integer;
#else
typedef int integer;
#endif

#ifdef F2C
typedef double returned_float;
#define RESULT_FIRST
#else
typedef float returned_float;
#endif

static long at(integer i, integer n, integer step) { return (step < 0 ? i + 1L - n : i) * step; }

returned_float sdot_(integer *n, float *x, integer *incx, float *y, integer *incy) {
  float sum = 0;
  for (integer i = 0; i < *n; i++) sum += x[at(i, *n, *incx)] * y[at(i, *n, *incy)];
  return sum;
}

static double complex dotc(integer n, double complex *x, integer incx, double complex *y, integer incy) {
  double complex sum = 0;
  for (integer i = 0; i < n; i++) sum += conj(x[at(i, n, incx)]) * y[at(i, n, incy)];
  return sum;
}

#ifdef RESULT_FIRST
void zdotc_(double complex *result, integer *n, double complex *x, integer *incx, double complex *y, integer *incy) {
  *result = dotc(*n, x, *incx, y, *incy);
}
#else
double complex zdotc_(integer *n, double complex *x, integer *incx, double complex *y, integer *incy) {
  return dotc(*n, x, *incx, y, *incy);
}
#endif

integer idamax_(integer *n, double *x, integer *incx) {
  if (*n < 1 || *incx < 1) return 0;
  integer best = 0;
  for (integer i = 1; i < *n; i++)
    if (fabs(x[i * *incx]) > fabs(x[best * *incx])) best = i;
  return best + 1;
}
