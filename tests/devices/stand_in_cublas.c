/* Stands in for a few functions of cuBLAS and cuBLASLt, with a fault that the variable FAULT picks.
 * Each product takes 2 ms by the device's clock. The numbers of enums and attributes are those of NVIDIA's headers.
 */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { NOT_INITIALIZED = 1, INVALID_VALUE = 7 };
enum { R_32F = 0, R_16F = 2, R_16BF = 14, R_8F_E4M3 = 28, COMPUTE_32F = 68, COMPUTE_32F_FAST_TF32 = 77, TF32_MATH = 3 };
enum { COMPUTE = 0, SCALE_TYPE, POINTER_MODE, TRANSA, TRANSB, FILL_MODE = 6, EPILOGUE, BIAS, A_SCALE = 17, B_SCALE, BIAS_TYPE = 26 };
enum { TYPE = 0, ORDER, ROWS, COLS, LD, BATCH_COUNT, STRIDE };
enum { RELU = 2, ADDS_BIAS = 4, GELU = 32 };

typedef int64_t attributes[64];
struct handle { int math_mode, pointer_mode; void *stream; };

extern float stand_in_milliseconds;
void *stand_in_memory(uint64_t address);
int cuStreamIsCapturing(void *stream, int *status);

static int planted(const char *name) { return getenv("FAULT") && !strcmp(getenv("FAULT"), name); }

static float rounded(float value, int dropped_bits) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = (bits + (1u << (dropped_bits - 1))) >> dropped_bits << dropped_bits;
    return memcpy(&value, &bits, sizeof bits), value;
}

static float load(uint64_t array, int type, int64_t index) {
    void *data = stand_in_memory(array);
    if (type == R_8F_E4M3) {
        int bits = ((uint8_t *)data)[index], exponent = bits >> 3 & 15;
        return (bits & 128 ? -1 : 1) * ldexpf((bits & 7) + (exponent ? 8 : 0), (exponent ? exponent : 1) - 10);
    }
    if (type == R_16BF)
        return (union { uint32_t bits; float value; }){(uint32_t)((uint16_t *)data)[index] << 16}.value;
    return type == R_16F ? ((_Float16 *)data)[index] : ((float *)data)[index];
}

static void store(uint64_t array, int type, int64_t index, float value) {
    void *data = stand_in_memory(array);
    if (type == R_16BF)
        ((uint16_t *)data)[index] = (union { float value; uint32_t bits; }){rounded(value, 16)}.bits >> 16;
    else if (type == R_16F)
        ((_Float16 *)data)[index] = value;
    else
        ((float *)data)[index] = value;
}

static int64_t place(const int64_t *layout, int is_transposed, int64_t member, int64_t row, int64_t col) {
    int is_turned = is_transposed != layout[ORDER];
    return member * layout[STRIDE] + (is_turned ? col + row * layout[LD] : row + col * layout[LD]);
}

static float scalar(const int64_t *matmul, const float *address) {
    return matmul[POINTER_MODE] ? load((uint64_t)address, R_32F, 0) : *address;
}

static float scale(const int64_t *matmul, int which) { return matmul[which] ? load(matmul[which], R_32F, 0) : 1; }

int cublasLtMatmul(void *lt, const int64_t *matmul, const float *alpha, uint64_t a, const int64_t *of_a, uint64_t b,
                   const int64_t *of_b, const float *beta, uint64_t c, const int64_t *of_c, uint64_t d, const int64_t *of_d,
                   void *algorithm, void *workspace, size_t size, void *stream) {
    int is_capturing;
    if (!matmul || !alpha || !stand_in_memory(a) || of_d[ROWS] < 0 || of_d[LD] < of_d[of_d[ORDER] ? COLS : ROWS])
        return INVALID_VALUE;
    if (cuStreamIsCapturing(stream, &is_capturing), is_capturing)
        return 0;
    stand_in_milliseconds += 2;
    int dropped_bits = planted("bfloat16") ? 16 : matmul[COMPUTE] == COMPUTE_32F_FAST_TF32 || planted("tf32") ? 13 : 0;
    int64_t k = of_a[matmul[TRANSA] ? ROWS : COLS];
    for (int64_t member = 0; member < of_d[BATCH_COUNT]; member++)
        for (int64_t j = 0; j < of_d[COLS]; j++)
            for (int64_t i = 0; i < of_d[ROWS]; i++) {
                float sum = 0;
                for (int64_t l = 0; l < k - (planted("last term") && i > 2); l++) {
                    float x = load(a, of_a[TYPE], place(of_a, !!matmul[TRANSA], member, i, l));
                    float y = load(b, of_b[TYPE], place(of_b, !!matmul[TRANSB], member, l, j));
                    sum += dropped_bits ? rounded(x, dropped_bits) * rounded(y, dropped_bits) : x * y;
                }
                sum *= scalar(matmul, alpha) * scale(matmul, A_SCALE) * (planted("scale") ? 1 : scale(matmul, B_SCALE));
                if (scalar(matmul, beta))
                    sum += scalar(matmul, beta) * load(c, of_c[TYPE], place(of_c, 0, member, i, j));
                if (matmul[EPILOGUE] & ADDS_BIAS)
                    sum += load(matmul[BIAS], of_d[TYPE], planted("bias") ? 0 : i);
                if (matmul[EPILOGUE] & GELU)
                    sum *= (1 + tanhf(0.7978846f * sum * (1 + 0.044715f * sum * sum))) / 2;
                store(d, of_d[TYPE], place(of_d, 0, member, i, j), matmul[EPILOGUE] & RELU ? fmaxf(sum, 0) : sum);
            }
    return 0;
}

static int made(int64_t **descriptor, attributes values) {
    return *descriptor = memcpy(malloc(sizeof(attributes)), values, sizeof(attributes)), 0;
}
static int set(int64_t *descriptor, int which, const void *value, size_t size) { return memcpy(descriptor + which, value, size), 0; }
static int get(int64_t *descriptor, int which, void *value, size_t size, size_t *written) {
    return memcpy(value, descriptor + which, *written = size), 0;
}
#define DESCRIPTOR(name)                                                                                                   \
    int name##SetAttribute(int64_t *of, int which, const void *value, size_t size) { return set(of, which, value, size); } \
    int name##GetAttribute(int64_t *of, int which, void *to, size_t size, size_t *n) { return get(of, which, to, size, n); } \
    int name##Destroy(int64_t *descriptor) { return free(descriptor), 0; }
DESCRIPTOR(cublasLtMatmulDesc)
DESCRIPTOR(cublasLtMatrixLayout)

int cublasLtCreate(int64_t **lt) { return made(lt, (attributes){0}); }
int cublasLtMatmulDescCreate(int64_t **matmul, int compute, int scale_type) {
    return made(matmul, (attributes){compute, scale_type, [FILL_MODE] = 2, [EPILOGUE] = 1, [BIAS_TYPE] = -1});
}
int cublasLtMatrixLayoutCreate(int64_t **layout, int type, int64_t rows, int64_t cols, int64_t ld) {
    return made(layout, (attributes){type, 0, rows, cols, ld, 1});
}

int cublasGetProperty(int which, int *value) { return *value = (int[]){13, 0, 7}[which], 0; }
int cublasCreate_v2(struct handle **handle) { return *handle = calloc(1, sizeof **handle), 0; }
int cublasDestroy_v2(struct handle *handle) { return free(handle), 0; }
int cublasSetMathMode(struct handle *handle, int mode) { return handle->math_mode = mode, 0; }
int cublasGetMathMode(struct handle *handle, int *mode) { return *mode = handle->math_mode, 0; }
int cublasSetPointerMode_v2(struct handle *handle, int mode) { return handle->pointer_mode = mode, 0; }
int cublasGetPointerMode_v2(struct handle *handle, int *mode) { return *mode = handle->pointer_mode, 0; }
int cublasSetStream_v2(struct handle *handle, void *stream) { return handle->stream = stream, 0; }
int cublasGetStream_v2(struct handle *handle, void **stream) { return *stream = handle->stream, 0; }

/* As in the real library, the other products call cuBLASLt through its exported symbol. */
int cublasGemmStridedBatchedEx(struct handle *handle, int ta, int tb, int m, int n, int k, const float *alpha, uint64_t a,
                               int a_type, int lda, int64_t stride_a, uint64_t b, int b_type, int ldb, int64_t stride_b,
                               const float *beta, uint64_t c, int c_type, int ldc, int64_t stride_c, int count, int compute,
                               int algorithm) {
    if (!handle)
        return NOT_INITIALIZED;
    compute = (handle->math_mode & 3) == TF32_MATH ? COMPUTE_32F_FAST_TF32 : compute;
    attributes matmul = {compute, R_32F, handle->pointer_mode, ta, tb}, of_c = {c_type, 0, m, n, ldc, count, stride_c};
    attributes of_a = {a_type, 0, ta ? k : m, ta ? m : k, lda, count, stride_a};
    attributes of_b = {b_type, 0, tb ? n : k, tb ? k : n, ldb, count, stride_b};
    return cublasLtMatmul(NULL, matmul, alpha, a, of_a, b, of_b, beta, c, of_c, c, of_c, NULL, NULL, 0, handle->stream);
}

int cublasGemmEx(struct handle *handle, int ta, int tb, int m, int n, int k, const float *alpha, uint64_t a, int a_type, int lda,
                 uint64_t b, int b_type, int ldb, const float *beta, uint64_t c, int c_type, int ldc, int compute, int algorithm) {
    return cublasGemmStridedBatchedEx(handle, ta, tb, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb, 0, beta, c, c_type, ldc,
                                      0, 1, compute, algorithm);
}

#define SGEMM(name, integer)                                                                                               \
    int name(struct handle *handle, int ta, int tb, integer m, integer n, integer k, const float *alpha, uint64_t a,       \
             integer lda, uint64_t b, integer ldb, const float *beta, uint64_t c, integer ldc) {                           \
        return cublasGemmEx(handle, ta, tb, m, n, k, alpha, a, R_32F, lda, b, R_32F, ldb, beta, c, R_32F, ldc, COMPUTE_32F, -1); \
    }
SGEMM(cublasSgemm_v2, int)
SGEMM(cublasSgemm_v2_64, int64_t)

int cublasSgemmBatched(struct handle *handle, int ta, int tb, int m, int n, int k, const float *alpha, uint64_t a, int lda,
                       uint64_t b, int ldb, const float *beta, uint64_t c, int ldc, int count) {
    uint64_t *as = stand_in_memory(a), *bs = stand_in_memory(b), *cs = stand_in_memory(c);
    for (int i = 0; i < count; i++)
        cublasSgemm_v2(handle, ta, tb, m, n, k, alpha, as[i], lda, bs[i], ldb, beta, cs[i], ldc);
    return 0;
}

int cublasSdot_v2(struct handle *handle, int n, uint64_t x, int incx, uint64_t y, int incy, float *result) {
    float sum = 0;
    for (int i = planted("last term"); i < n; i++)
        sum += load(x, R_32F, incx < 0 ? (i + 1 - n) * incx : i * incx) * load(y, R_32F, incy < 0 ? (i + 1 - n) * incy : i * incy);
    return *(handle->pointer_mode ? (float *)stand_in_memory((uint64_t)result) : result) = sum, 0;
}

int cublasIsamax_v2(struct handle *handle, int n, uint64_t x, int incx, int *result) {
    int best = 0;
    for (int i = 1; i < n; i++)
        best = fabsf(load(x, R_32F, i * incx)) > fabsf(load(x, R_32F, best * incx)) ? i : best;
    return *(handle->pointer_mode ? (int *)stand_in_memory((uint64_t)result) : result) = best + 1, 0;
}

int cublasIsamax_v2_64(struct handle *handle, int64_t n, uint64_t x, int64_t incx, int64_t *result) {
    *(handle->pointer_mode ? (int64_t *)stand_in_memory((uint64_t)result) : result) = 0;
    return cublasIsamax_v2(handle, n, x, incx, (int *)result);
}

int cublasCopyEx(struct handle *handle, int n, uint64_t x, int x_type, int incx, uint64_t y, int y_type, int incy) {
    for (int i = 0; i < n; i++)
        store(y, y_type, i * incy, load(x, x_type, i * incx));
    return 0;
}
