/* A product with a long inner dimension. */
#include <stdio.h>

void scipy_cblas_dgemm(int, int, int, int, int, int, double, const double *, int, const double *, int, double, double *,
                       int);

enum { COLUMN_MAJOR = 102, NO_TRANSPOSE = 111, M = 80, N = 480, K = 1536 };
static double a[M * K], b[K * N], c[M * N];

int main(void) {
    for (int i = 0; i < M * K; i++)
        a[i] = 1.0 / (1 + i % 9);
    for (int i = 0; i < K * N; i++)
        b[i] = 1.0 / (2 + i % 5);
    scipy_cblas_dgemm(COLUMN_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, M, N, K, 1, a, M, b, K, 0, c, M);
    puts("it returned");
}
