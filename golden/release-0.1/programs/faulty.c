// A BLAS of one routine. Its daxpy subtracts in the second element.
void daxpy_(int *n, double *alpha, double *x, int *incx, double *y, int *incy) {
  for (int i = 0; i < *n; i++) y[i * *incy] += (i == 1 ? -1 : 1) * *alpha * x[i * *incx];
}
