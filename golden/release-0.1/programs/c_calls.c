// Calls both interfaces of the reference BLAS. With an argument, it dies inside its last call.
#include <complex.h>

void cblas_dgemm(int, int, int, int, int, int, double, double *, int, double *, int, double, double *, int);
void cblas_zgemv(int, int, int, int, void *, void *, int, void *, int, void *, void *, int);
void dgemv_(char *, int *, int *, double *, double *, int *, double *, int *, double *, double *, int *);
void daxpy_(int *, double *, double *, int *, double *, int *);
double complex zdotc_(int *, void *, int *, void *, int *);

enum { ROW_MAJOR = 101, NO_TRANS = 111, TRANS = 112, CONJ_TRANS = 113 };

void xerbla_(void) {}  // so that the program outlives a refused call

int main(int argc, char **argv) {
  int one = 1, two = 2, three = 3;
  double alpha = 2, a[] = {1, 2, 3, 4, 5, 6}, c[] = {1, -1, 2, -2};
  double complex scalar = 1 - 2 * I, z[] = {1 + I, 2, 3 - I, 4 * I, 5, 6}, y[] = {1, I, 2};
  cblas_dgemm(ROW_MAJOR, NO_TRANS, TRANS, 2, 2, 3, 0.5, a, 3, a, 3, 1, c, 2);
  cblas_zgemv(ROW_MAJOR, CONJ_TRANS, 2, 3, &scalar, z, 3, z + 4, 1, &scalar, y, 1);
  dgemv_("N", &three, &two, &alpha, a, &one, a, &one, &alpha, c, &one);  // lda is too small
  zdotc_(&three, z, &two, y, &one);
  static const double read_only[] = {1, 2, 3};
  daxpy_(&three, &alpha, a, &one, argc > 1 ? (double *)read_only : c, &one);
}
