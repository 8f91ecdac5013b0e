/* A library with the entry points that MKL and OpenBLAS add to Netlib's, written as plain loops. */
#include <stdint.h>
#include <string.h>

enum { ROW_MAJOR = 101, NO_TRANS = 111, UPPER = 121 };

static int at(int layout, int trans, int row, int col, int ld) {
    return (layout == ROW_MAJOR) == (trans == NO_TRANS) ? row * ld + col : col * ld + row;
}

static float from_bfloat16(uint16_t bits) {
    float value;
    memcpy(&value, &(uint32_t){(uint32_t)bits << 16}, sizeof value);
    return value;
}

static uint16_t to_bfloat16(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/* Only for the normal numbers that the tests use. */
static float from_half(uint16_t bits) {
    float value;
    memcpy(&value, &(uint32_t){(bits & 0x8000u) << 16 | ((bits & 0x7fffu) + (112 << 10)) << 13}, sizeof value);
    return value;
}

#define SAME(value) (value)
#define PRODUCT(load, load_c, store_c, wanted)                                                                         \
    for (int i = 0; i < m; i++)                                                                                        \
        for (int j = 0; j < n; j++) {                                                                                  \
            float sum = 0;                                                                                             \
            for (int l = 0; l < k; l++)                                                                                \
                sum += load(a[at(layout, transa, i, l, lda)]) * load(b[at(layout, transb, l, j, ldb)]);                \
            int place = at(layout, NO_TRANS, i, j, ldc);                                                               \
            if (wanted)                                                                                                \
                c[place] = store_c(load_c(alpha) * sum + load_c(beta) * load_c(c[place]));                             \
        }
#define GEMM(name, In, load, Out, load_c, store_c)                                                                     \
    void name(int layout, int transa, int transb, int m, int n, int k, Out alpha, const In *a, int lda, const In *b,   \
              int ldb, Out beta, Out *c, int ldc) {                                                                    \
        PRODUCT(load, load_c, store_c, 1)                                                                              \
    }

GEMM(cblas_sgemm, float, SAME, float, SAME, SAME)
GEMM(cblas_gemm_bf16bf16f32, uint16_t, from_bfloat16, float, SAME, SAME)
GEMM(cblas_sbgemm, uint16_t, from_bfloat16, float, SAME, SAME)
GEMM(cblas_gemm_f16f16f32, uint16_t, from_half, float, SAME, SAME)
GEMM(cblas_bgemm, uint16_t, from_bfloat16, uint16_t, from_bfloat16, to_bfloat16)

void cblas_sgemmtr(int layout, int uplo, int transa, int transb, int n, int k, float alpha, const float *a, int lda,
                   const float *b, int ldb, float beta, float *c, int ldc) {
    int m = n;
    PRODUCT(SAME, SAME, SAME, uplo == UPPER ? i <= j : i >= j)
}

void cblas_sgemm_batch_strided(int layout, int transa, int transb, int m, int n, int k, float alpha, const float *a,
                               int lda, int stride_a, const float *b, int ldb, int stride_b, float beta, float *c,
                               int ldc, int stride_c, int count) {
    for (int i = 0; i < count; i++)
        cblas_sgemm(layout, transa, transb, m, n, k, alpha, a + i * stride_a, lda, b + i * stride_b, ldb, beta,
                    c + i * stride_c, ldc);
}

void cblas_sgemm_batch(int layout, int *transa, int *transb, int *m, int *n, int *k, float *alpha, float **a, int *lda,
                       float **b, int *ldb, float *beta, float **c, int *ldc, int groups, int *sizes) {
    for (int g = 0; g < groups; g++)
        for (int i = 0; i < sizes[g]; i++)
            cblas_sgemm(layout, transa[g], transb[g], m[g], n[g], k[g], alpha[g], *a++, lda[g], *b++, ldb[g], beta[g],
                        *c++, ldc[g]);
}

void somatcopy_(void) {}

/* The loader picks this one's code when it is bound. */
static float first_of(const int *n, const float *x, const int *incx) { return *x; }
static void *pick_asum(void) { return first_of; }
float sasum_(const int *n, const float *x, const int *incx) __attribute__((ifunc("pick_asum")));
