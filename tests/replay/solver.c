// A dgesv that hides its calls of dgemm, as OpenBLAS does, with a fault that the variable FAULT picks.
// With -DPROGRAM, a program that calls it.
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void dgesv_(int *n, int *nrhs, double *a, int *lda, int *ipiv, double *b, int *ldb, int *info);

#ifdef PROGRAM
int main(int argc, char **argv) {
  double a[12 * 12], b[12];
  int n = 12, one = 1, ipiv[12], info;
  for (int i = 0; i < n * n; i++) a[i] = rand() / (double)RAND_MAX, b[i % n] = 1;
  if (argc > 1) a[40] = atof(argv[1]);
  dgesv_(&n, &one, a, &n, ipiv, b, &n, &info);
}
#else
static int planted(const char *name) { return getenv("FAULT") && !strcmp(getenv("FAULT"), name); }

static void add_product(int m, int n, int k, double alpha, double *a, int lda, double *b, int ldb, double *c, int ldc) {
  if (m > 4 && planted("product crashes")) raise(SIGSEGV);
  for (int j = 0; j < n; j++)
    for (int i = 0; i < m; i++)
      for (int l = i == 4 && planted("product wrong"); l < k; l++)
        c[i + j * ldc] += alpha * a[i + l * lda] * b[l + j * ldb];
}

// Without transposes, as LU factorization calls it.
void dgemm_(char *transa, char *transb, int *m, int *n, int *k, double *alpha, double *a, int *lda, double *b, int *ldb,
            double *beta, double *c, int *ldc) {
  for (int j = 0; j < *n; j++)
    for (int i = 0; i < *m; i++) c[i + j * *ldc] = *beta ? *beta * c[i + j * *ldc] : 0;
  add_product(*m, *n, *k, *alpha, a, *lda, b, *ldb, c, *ldc);
}

static void swap_rows(double *x, int ld, int cols, int first, int second) {
  for (int j = 0; j < cols; j++) {
    double kept = x[first + j * ld];
    x[first + j * ld] = x[second + j * ld], x[second + j * ld] = kept;
  }
}

void dgesv_(int *order, int *nrhs, double *a, int *lda, int *ipiv, double *b, int *ldb, int *info) {
  int n = *order, ld = *lda;
  for (int i = 0; i < n * n; i++)
    if (!isfinite(a[i % n + i / n * ld])) {
      if (planted("stops")) exit(0);
      while (planted("hangs")) pause();
    }
  if (n > 2 && planted("always stops")) exit(0);
  *info = 0;
  for (int k = 0; k < n; k++) {
    int best = k;
    for (int i = k; i < n; i++) best = fabs(a[i + k * ld]) > fabs(a[best + k * ld]) ? i : best;
    ipiv[k] = best + 1;
    swap_rows(a, ld, n, k, best);
    double *pivot = a + k + k * ld;
    if (*pivot == 0 && !*info) *info = k + 1;
    for (int i = 1; i < n - k && *pivot; i++) pivot[i] /= *pivot;
    add_product(n - k - 1, n - k - 1, 1, -1, pivot + 1, ld, pivot + ld, ld, pivot + ld + 1, ld);
  }
  for (int k = 0; k < n && !*info; k++) swap_rows(b, *ldb, *nrhs, k, ipiv[k] - 1);
  for (double *x = b; x < b + *nrhs * *ldb && !*info; x += *ldb) {
    for (int k = 0; k < n; k++)
      for (int i = k + 1; i < n; i++) x[i] -= a[i + k * ld] * x[k];
    for (int k = n - 1; k >= 0; k--) {
      x[k] /= a[k + k * ld];
      for (int i = 0; i < k; i++) x[i] -= a[i + k * ld] * x[k];
    }
    if (n > 2 && planted("solution wrong")) x[2] *= 1 + 1e-6;
    if (planted("stray")) x[n] = 0;
  }
}
#endif
