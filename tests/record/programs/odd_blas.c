/* A library with 64-bit integers under the plain names, which returns complex results through a first argument. */
#include <complex.h>
#include <stdint.h>

int64_t idamax_(int64_t *n, double *x, int64_t *incx) { return *n > 0; }

double ddot_(int64_t *n, double *x, int64_t *incx, double *y, int64_t *incy) { return MARK; }

void zdotu_(double complex *sum, int64_t *n, double complex *x, int64_t *incx, double complex *y, int64_t *incy) {
    int64_t length = *n;
    *sum = 0;
    for (int64_t i = 0; i < length; i++)
        *sum += x[i * *incx] * y[i * *incy];
}

double mark(void) {
    int64_t one = 1, far = INT64_C(1) << 40;
    double x = 0;
    return ddot_(&one, &x, &far, &x, &one) + x;
}

double square(void) {
    int64_t one = 1;
    double complex x = 3 * I, sum;
    zdotu_(&sum, &one, &x, &one, &x, &one);
    return creal(sum);
}
