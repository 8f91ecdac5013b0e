// Level 1 routines, of which only the call numbered AT goes wrong, as FAULT says. Running a call twice would show.
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int calls;

static int planted(const char *name) { return strstr(getenv("FAULT"), name) != NULL; }

static void misbehave(double *output, int n, double alpha) {
  if (planted("overrun") && alpha == 7) memset(output, 0, 2000);
  int late = ++calls - atoi(getenv("AT"));
  if (planted("earlier") && late == -2) output[0] += 1;
  if (late) return;
  if (planted("element")) output[0] *= 1 + 1e-9;
  if (planted("stray")) output[n] = 0;
  if (planted("crash")) raise(SIGSEGV);
  if (planted("hang")) pause();
}

void dscal_(int *n, double *alpha, double *x, int *incx) {
  for (int i = 0; i < *n; i++) x[i * *incx] *= *alpha;
  misbehave(x, *n, *alpha);
}

void daxpy_(int *n, double *alpha, double *x, int *incx, double *y, int *incy) {
  for (int i = 0; i < *n; i++) y[i * *incy] += *alpha * x[i * *incx];
  misbehave(y, *n, *alpha);
}
