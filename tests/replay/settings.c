// Poses as OpenBLAS. Its dscal is wrong only on the kernel Odd with 7 threads, and no processor runs the kernel Future.
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static int threads = 1;

const char *openblas_get_config(void) { return "OpenBLAS 9.9"; }
const char *openblas_get_corename(void) { return getenv("OPENBLAS_CORETYPE") ?: "Plain"; }
int openblas_get_num_threads(void) { return threads; }
void openblas_set_num_threads(int count) { threads = count; }

static int runs_on(const char *kernel) { return !strcmp(openblas_get_corename(), kernel); }

void dgemm_(void) {
  if (runs_on("Future")) raise(SIGILL);
}

void dscal_(int *n, double *alpha, double *x, int *incx) {
  if (runs_on("Future")) raise(SIGILL);
  for (int i = 0; i < *n; i++) x[i * *incx] *= *alpha;
  if ((runs_on("Odd") && threads == 7) || getenv("SMUGGLED")) x[0] += 1;
}
