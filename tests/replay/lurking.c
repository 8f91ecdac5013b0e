// A dgemv, in both interfaces, that is right but in the narrow case that FAULT picks.
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int threads = 1, calls;

int openblas_get_num_threads(void) { return threads; }
void openblas_set_num_threads(int count) { threads = count; }

static int planted(const char *name) { return getenv("FAULT") && !strcmp(getenv("FAULT"), name); }

static void gemv(int transposed, int m, int n, double alpha, double *a, int lda, double *x, int incx, double beta,
                 double *y, int incy) {
  if (!m || !n) return;
  if (planted("crash")) raise(SIGSEGV);
  if (planted("hang")) pause();
  int rows = transposed ? n : m, terms = transposed ? m : n;
  if (incx < 0) x -= (terms - 1) * incx;
  if (incy < 0) y -= (rows - 1) * incy;
  for (int i = 0; i < rows; i++) {
    double sum = 0;
    for (int j = 0; j < terms && alpha; j++) sum += a[transposed ? j + i * lda : i + j * lda] * x[j * incx];
    y[i * incy] = alpha * sum + (beta ? beta * y[i * incy] : 0);
  }
  int is_plain = alpha == 1 && lda == m && incx == 1 && incy == 1;
  if (planted("narrow")) {
    if (is_plain && transposed && m == 27) y[0] += 1;
    if (!transposed && n == 11 && incx == 1) (void)*(volatile double *)(x + n);
  }
  if (planted("threads") && terms > 1000 && threads > 1) y[0] += 1;
  if (planted("offset") && (uintptr_t)a % 16) y[0] += 1;
  if (planted("history") && ++calls == 10) y[0] += 1;
}

void dgemv_(char *trans, int *m, int *n, double *alpha, double *a, int *lda, double *x, int *incx, double *beta,
            double *y, int *incy) {
  gemv(*trans != 'N', *m, *n, *alpha, a, *lda, x, *incx, *beta, y, *incy);
}

void cblas_dgemv(int layout, int trans, int m, int n, double alpha, double *a, int lda, double *x, int incx,
                 double beta, double *y, int incy) {
  enum { ROW_MAJOR = 101, NO_TRANS = 111 };
  if (layout != ROW_MAJOR) {
    gemv(trans != NO_TRANS, m, n, alpha, a, lda, x, incx, beta, y, incy);
  } else if (!planted("rows") || m == n) {
    gemv(trans == NO_TRANS, n, m, alpha, a, lda, x, incx, beta, y, incy);
  }
}
