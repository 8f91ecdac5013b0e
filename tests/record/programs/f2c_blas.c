/* As f2c and g77 compiled it: a REAL function returns a double. */
double sdot_(const int *n, const float *x, const int *incx, const float *y, const int *incy) {
    float sum = 0;
    for (int i = 0; i < *n; i++)
        sum += x[i * *incx] * y[i * *incy];
    return sum;
}
