/* With -O2 its call is a jump, which leaves no trace of who made it. */
double ddot_(const int *, const double *, const int *, const double *, const int *);

int version = VERSION;

double passed_on(const int *n, const double *x, const int *incx, const double *y, const int *incy) {
    return ddot_(n, x, incx, y, incy);
}
