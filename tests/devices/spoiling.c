/* Preloaded before the real cuBLAS, it sets one element of each sgemm's result to 1. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

int cublasSgemm_v2(void *handle, int ta, int tb, int m, int n, int k, void *alpha, void *a, int lda, void *b, int ldb,
                   void *beta, float *c, int ldc) {
    __typeof__(cublasSgemm_v2) *real = dlsym(RTLD_NEXT, "cublasSgemm_v2");
    int (*set)(float *, uint32_t, size_t) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemsetD32_v2");
    int status = real(handle, ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
    if (m > 2)
        set(c + 2, 0x3f800000, 1);
    return status;
}
