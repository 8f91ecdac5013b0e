"""`python cublas_program.py LIBCUBLAS SCENARIO` calls cuBLAS through ctypes, and prints statuses and checksums."""

import ctypes
import sys
import zlib
from ctypes import byref, c_float, c_int, c_int64, c_size_t, c_void_p

import ml_dtypes
import numpy as np

cuda, cublas = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(sys.argv[1])
TYPES = {np.float32: 0, np.float16: 2, ml_dtypes.bfloat16: 14, ml_dtypes.float8_e4m3fn: 28}
COMPUTE_32F, TF32_MATH, N, T = 68, 3, 0, 1
ONE, ZERO = byref(c_float(1)), byref(c_float(0))
random = np.random.default_rng(0)
sizes = {}


def made(function, *arguments):
    pointer = c_void_p()
    assert function(byref(pointer), *arguments) == 0
    return pointer


def uploaded(values):
    pointer = made(cuda.cuMemAlloc_v2, c_size_t(values.nbytes))
    cuda.cuMemcpyHtoD_v2(pointer, c_void_p(values.ctypes.data), c_size_t(values.nbytes))
    sizes[pointer.value] = values.nbytes
    return pointer


def noise(count, dtype=np.float32):
    return uploaded(random.standard_normal(count).astype(dtype))


def show(status, *pointers):
    cuda.cuCtxSynchronize()
    data = [ctypes.create_string_buffer(sizes[pointer.value]) for pointer in pointers]
    for pointer, room in zip(pointers, data, strict=True):
        cuda.cuMemcpyDtoH_v2(room, pointer, c_size_t(len(room)))
    print(status, *(zlib.crc32(room.raw) for room in data), flush=True)


def sgemm(m=48, n=32, k=256, alpha=ONE, beta=ZERO):
    a, b, c = noise(m * k), noise(k * n), noise(m * n)
    show(cublas.cublasSgemm_v2(handle, N, N, m, n, k, alpha, a, m, b, k, beta, c, m), c)  # the product


def gemm_ex(dtype, algorithm=-1, m=48, n=32, k=256):
    a, b, c, kind = noise(m * k, dtype), noise(k * n, dtype), noise(m * n, dtype), TYPES[dtype]
    show(
        cublas.cublasGemmEx(
            handle, T, N, m, n, k, ONE, a, kind, k, b, kind, k, ZERO, c, kind, m, COMPUTE_32F, algorithm
        ),
        c,
    )


def matmul(inputs, output, settings, by_rows=False, m=32, n=16, k=64):
    """`settings` are the descriptor's, by their numbers. A is transposed."""
    descriptor = made(cublas.cublasLtMatmulDescCreate, COMPUTE_32F, TYPES[np.float32])
    for number, value in {3: c_int(T), **settings}.items():
        cublas.cublasLtMatmulDescSetAttribute(descriptor, number, byref(value), c_size_t(ctypes.sizeof(value)))
    matrices = []
    for dtype, rows, cols in ((inputs, k, m), (inputs, k, n), (output, m, n), (output, m, n)):
        layout = made(
            cublas.cublasLtMatrixLayoutCreate, TYPES[dtype], *map(c_int64, (rows, cols, cols if by_rows else rows))
        )
        cublas.cublasLtMatrixLayoutSetAttribute(layout, 1, byref(c_int(by_rows)), c_size_t(4))
        matrices.append((noise(rows * cols, dtype), layout))
    (a, b, c, d), lt, workspace = matrices, made(cublas.cublasLtCreate), noise(2**20)
    show(cublas.cublasLtMatmul(lt, descriptor, ONE, *a, *b, ONE, *c, *d, None, workspace, c_size_t(2**22), None), d[0])


def forms():
    sgemm(5, 4, 3, byref(c_float(2)), byref(c_float(-1)))
    a, b, c, x = noise(60), noise(60), noise(60), noise(9)
    m, n, k = map(c_int64, (3, 2, 4))
    show(cublas.cublasSgemm_v2_64(handle, T, N, m, n, k, ONE, a, k, b, k, ZERO, c, m), c)
    arrays = [uploaded(np.array([each.value + 80, each.value], np.uint64)) for each in (a, b, c)]
    show(cublas.cublasSgemmBatched(handle, N, T, 2, 3, 4, ONE, arrays[0], 2, arrays[1], 3, ONE, arrays[2], 2, 2), c)
    matrices = [(each, TYPES[np.float32], 4, c_int64(20)) for each in (a, b, c)]
    batch = (ONE, *matrices[0], *matrices[1], ZERO, *matrices[2], 3, COMPUTE_32F, -1)
    show(cublas.cublasGemmStridedBatchedEx(handle, N, N, 4, 2, 3, *batch), c)
    gemm_ex(np.float16)
    gemm_ex(ml_dtypes.bfloat16)
    dot, index = c_float(), c_int()
    print(cublas.cublasSdot_v2(handle, 4, x, 2, a, -1, byref(dot)), dot.value)
    print(cublas.cublasIsamax_v2(handle, 9, x, 1, byref(index)), index.value)
    cublas.cublasSetStream_v2(handle, made(cuda.cuStreamCreate, 0))
    cublas.cublasSetPointerMode_v2(handle, 1)
    sgemm(5, 4, 3, uploaded(np.float32([3])), uploaded(np.float32([0.5])))
    show(cublas.cublasSdot_v2(handle, 4, a, 1, b, 1, x), x)


def tf32():
    sgemm()
    cublas.cublasSetMathMode(handle, TF32_MATH)
    sgemm()


def only_tf32():
    cublas.cublasSetMathMode(handle, TF32_MATH)
    sgemm()


def half():
    gemm_ex(np.float16)


def as_cupy():
    gemm_ex(np.float32, algorithm=99)  # CUBLAS_GEMM_DEFAULT_TENSOR_OP


def fused():
    epilogue, bias, a_scale, b_scale = 7, 8, 17, 18
    for dtype, steps in ((np.float32, 4), (np.float16, 6), (ml_dtypes.bfloat16, 36)):  # a bias; with ReLU; with GELU
        matmul(dtype, dtype, {epilogue: c_int(steps), bias: noise(32, dtype)})
    scales = {a_scale: uploaded(np.float32([0.5])), b_scale: uploaded(np.float32([3]))}
    matmul(ml_dtypes.float8_e4m3fn, ml_dtypes.bfloat16, scales)
    matmul(np.float32, np.float32, {}, by_rows=True)


def unmodelled():
    epilogue, bias, gradient_of_bias = 7, 8, 256
    matmul(np.float16, np.float16, {3: c_int(T), epilogue: c_int(gradient_of_bias), bias: noise(32, np.float16)})
    x, y = noise(4), noise(4)
    show(cublas.cublasCopyEx(handle, 4, x, 0, 1, y, 0, 1), y)
    sgemm()


def graph():
    stream, a, c = made(cuda.cuStreamCreate, 0), noise(16), noise(16)
    cublas.cublasSetStream_v2(handle, stream)
    sgemm(4, 4, 4)
    cuda.cuStreamBeginCapture_v2(stream, 0)
    print(cublas.cublasSgemm_v2(handle, N, N, 4, 4, 4, ONE, a, 4, a, 4, ZERO, c, 4))
    show(cuda.cuStreamEndCapture(stream, byref(c_void_p())), c)


def bad():
    a, c = noise(16), noise(16)
    print(cublas.cublasSgemm_v2(None, N, N, 4, 4, 4, ONE, a, 4, a, 4, ZERO, c, 4))
    print(cublas.cublasSgemm_v2(handle, N, N, -4, 4, 4, ONE, a, 4, a, 4, ZERO, c, 4))
    print(cublas.cublasSgemm_v2(handle, N, N, 4, 4, 4, ONE, a, 4, a, 4, ZERO, c, 1))
    print(cublas.cublasSgemm_v2(handle, N, N, 4, 4, 4, None, a, 4, a, 4, ZERO, c, 4))
    sgemm(4, 4, 4)


def overflow():
    sgemm(4, 4, 4)
    sgemm(4, 4, 64, byref(c_float(3e38)))


def waits():
    sgemm()
    print(c_int.in_dll(cuda, "stand_in_waits").value)


cuda.cuInit(0)
cuda.cuCtxSetCurrent(made(cuda.cuDevicePrimaryCtxRetain, 0))
handle = made(cublas.cublasCreate_v2)
globals()[sys.argv[2]]()
