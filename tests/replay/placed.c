// A daxpy whose result is right, but for what FAULT plants. Each fault depends on where the operands lie.
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int planted(const char *name) { return getenv("FAULT") && !strcmp(getenv("FAULT"), name); }

static void *peek(void *address) {
  (void)*(volatile char *)address;
  return NULL;
}

void daxpy_(int *n, double *alpha, double *x, int *incx, double *y, int *incy) {
  for (int i = 0; i < *n; i++) y[i * *incy] += *alpha * x[i * *incx];
  if (*n != 5) return;
  if (planted("past x")) peek(x + 4 * *incx + 1);
  if (planted("before y")) peek((char *)y - 1);
  if (planted("on a thread")) {
    pthread_t thread;
    pthread_create(&thread, NULL, peek, y + 4 * *incy + 1);
    pthread_join(thread, NULL);
  }
  // An aligned load cannot cross into another page, so this one is harmless.
  if (planted("whole line")) peek((void *)((uintptr_t)(x + 4 * *incx) | 63));
  if (planted("wild") && (uintptr_t)(x + 5) % 4096 == 0) peek(NULL);
  if (planted("alignment") && (uintptr_t)x % 64 == 20) y[0] += 1;
  if (*alpha != 7) return;
  if (planted("crash")) raise(SIGSEGV);
  if (planted("killed")) raise(SIGKILL);
  if (planted("exit")) _exit(0);
}
