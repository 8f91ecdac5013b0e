// A tiny BLAS with a fault planted in dgemv, which the variable FAULT picks. Only transa = N is computed.
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int scaled_by_seven, products;

static int planted(const char *name) { return getenv("FAULT") && !strcmp(getenv("FAULT"), name); }

void dscal_(int *n, double *alpha, double *x, int *incx) {
  scaled_by_seven |= *alpha == 7;
  for (int i = 0; i < *n; i++) x[i * *incx] *= *alpha;
}

void dgemv_(char *transa, int *m, int *n, double *alpha, double *a, int *lda, double *x, int *incx, double *beta,
            double *y, int *incy) {
  if (planted("at once") && *m > 100) raise(SIGSEGV);
  for (int i = 0; i < *m; i++) {
    double sum = 0;
    for (int j = 0; j < *n; j++) sum += a[i + j * *lda] * x[j * *incx];
    y[i * *incy] = *alpha * sum + (*beta == 0 ? 0 : *beta * y[i * *incy]);
  }
  if (*m < 5) return;
  if (planted("element")) y[4 * *incy] *= 1 + 1e-9;
  if (planted("padding") && *incy > 1) y[1] += 0.0 * *alpha;
  if (planted("flaky") && ++products % 3 == 0) *(long *)y ^= 1;
  if (planted("history") && scaled_by_seven) y[0] += 1;
  if (planted("crash")) raise(SIGSEGV);
  if (planted("hang")) pause();
  if (planted("two") && *m < 20) raise(SIGSEGV);
  if (planted("two")) y[4 * *incy] += 1;
  if (planted("sometimes") && (getpid() * 7 + ++products) % 40 == 0) raise(SIGSEGV);
  if (planted("only whole") && *m == 37 && *n == 30) y[0] += 1;
  if (planted("slow")) usleep(200000), y[0] += 1;
}
