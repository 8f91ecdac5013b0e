/* A dgemm that is right unless m asks for a fault, and a program that calls it with each m among its arguments. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { WRONG = 11, CRASHES = 12, HANGS = 13, WILD = 14, INVALID = 15, FAILS = 16, CRASHES_ITSELF = 17, K = 20 };

void dgemm_(const char *, const char *, const int *, const int *, const int *, const double *, const double *,
            const int *, const double *, const int *, const double *, double *, const int *);

#ifdef LIBRARY
void dgemm_(const char *transa, const char *transb, const int *m, const int *n, const int *k, const double *alpha,
            const double *a, const int *lda, const double *b, const int *ldb, const double *beta, double *c,
            const int *ldc) {
    if (*m == CRASHES)
        raise(SIGSEGV);
    while (*m == HANGS)
        pause();
    for (int j = 0; j < *n && *transa == 'N'; j++)
        for (int i = 0; i < *m; i++) {
            double sum = 0;
            for (int l = *m == WRONG; l < *k; l++)
                sum += a[i + l * *lda] * b[l + j * *ldb];
            c[i + j * *ldc] = *alpha * sum + (*beta ? *beta * c[i + j * *ldc] : 0);
        }
}
#else
int main(int argc, char **argv) {
    static double a[K * K], c[K * K];
    for (int i = 0; i < K * K; i++)
        a[i] = 1 + i % 7 / 3.0;
    for (char **word = argv + 1; *word; word++) {
        int m = atoi(*word), k = K;
        if (m == FAILS)
            return 7;
        if (m == CRASHES_ITSELF)
            abort();
        dgemm_(m == INVALID ? "?" : "N", "N", &m, &k, &k, &(double){1}, m == WILD ? (double *)64 : a, &k, a, &k,
               &(double){0}, c, &k);
        printf("after %d\n", m);
        fflush(stdout);
    }
}
#endif
