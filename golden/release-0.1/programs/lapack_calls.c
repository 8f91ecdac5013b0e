// The reference LAPACK makes its BLAS calls in the open, so this program's goldens hold calls made inside others.
// The diagonal dominates, so no pivot depends on rounding. With an argument, one input differs.
void dgesv_(int *, int *, double *, int *, int *, double *, int *, int *);
void dsyev_(char *, char *, int *, double *, int *, double *, double *, int *, int *, long, long);

int main(int argc, char **argv) {
  int n = 3, one = 1, room = 9, pivots[3], info;
  double a[] = {9, 1, 2, 1, 20, 4, 2, 4, 40}, b[] = {argc, 2, 3};
  dgesv_(&n, &one, a, &n, pivots, b, &n, &info);
  double symmetric[] = {9, 1, 2, 1, 20, 4, 2, 4, 40}, values[3], work[9];
  dsyev_("N", "L", &n, symmetric, &n, values, work, &room, &info, 1, 1);
  return info;
}
