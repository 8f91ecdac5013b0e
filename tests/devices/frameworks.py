"""`python frameworks.py SCENARIO` works on a GPU, and prints a checksum of what it gets."""

import hashlib
import os
import sys
from functools import partial


def show(*arrays):
    print(hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest())


def show_tensors(*tensors):
    show(*(tensor.detach().double().cpu().numpy() for tensor in tensors))


def transformer(dtype, tf32=False):
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel

    torch.manual_seed(0)
    torch.backends.cuda.matmul.allow_tf32 = tf32
    options = {"device": "cuda", "dtype": getattr(torch, dtype)}
    layers = [torch.nn.TransformerEncoderLayer(256, 4, 1024, 0, batch_first=True, **options) for _ in range(2)]
    model = torch.nn.Sequential(*layers, torch.nn.Linear(256, 1000, bias=False, **options))
    with sdpa_kernel(SDPBackend.MATH):  # the other kinds call no BLAS, and their sums come in any order
        output = model(torch.randn(8, 128, 256, **options))
    output.float().square().sum(-1).mean().backward()
    show_tensors(output, *(each.grad for each in model.parameters()))


def torch_extras():
    import torch

    torch.manual_seed(0)
    a, b, bias = (torch.randn(*shape, device="cuda") for shape in ((128, 2048), (256, 2048), (256,)))
    scale, fp8 = torch.tensor(0.25, device="cuda"), torch.float8_e4m3fn
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        for use_gelu in (False, True):
            show_tensors(torch._addmm_activation(bias.to(dtype), a.to(dtype), b.T.to(dtype), use_gelu=use_gelu))
        long = torch.randn(32, 65536, device="cuda", dtype=dtype) / 16
        show_tensors(long @ long.flip(0).T, long.abs() @ long.abs().T)
    for options in ({"out_dtype": torch.float32}, {"bias": bias.bfloat16(), "out_dtype": torch.bfloat16}):
        for use_fast_accum in (False, True):
            show_tensors(
                torch._scaled_mm(a.to(fp8), b.to(fp8).T, scale, scale, use_fast_accum=use_fast_accum, **options)
            )
    show_tensors(torch._scaled_mm(a.to(fp8), b.to(fp8).T, scale, scale, scale_result=scale, out_dtype=fp8))
    show_tensors(torch._int_mm((a * 30).to(torch.int8), (b * 30).to(torch.int8).T), a.double() @ b[0].double())


def torch_graph():
    import torch

    torch.manual_seed(0)
    a, graph = torch.randn(64, 64, device="cuda"), torch.cuda.CUDAGraph()
    show_tensors(a @ a)
    with torch.cuda.graph(graph):
        product = a @ a.T
    graph.replay()
    show_tensors(product)


def torch_product():
    import torch

    a = torch.ones(64, 64, device="cuda")
    show_tensors(a @ a)  # the product


def cupy_solve():
    import cupy
    from cupyx.scipy.linalg import solve_triangular

    a, b = cupy.random.RandomState(0).standard_normal((2, 300, 300))
    x = cupy.linalg.solve(a, b)
    show(
        x.get(), (a @ x).get(), solve_triangular(a + 20 * cupy.eye(300), b).get(), (a.astype("f") @ b.astype("f")).get()
    )


def jax_product():
    # The autotuner's choice, and so the result's bits, would differ between any two runs.
    os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0 --xla_gpu_enable_triton_gemm=false"
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    import numpy as np

    a, b = np.random.default_rng(0).standard_normal((2, 512, 512), np.float32)
    show(*(np.asarray(jax.numpy.matmul(a, b, precision=precision)) for precision in ("default", "highest")))


SCENARIOS = {
    "torch_fp32": partial(transformer, "float32"),
    "torch_tf32": partial(transformer, "float32", tf32=True),
    "torch_fp16": partial(transformer, "float16"),
    "torch_bf16": partial(transformer, "bfloat16"),
    **{each.__name__: each for each in (torch_extras, torch_graph, torch_product, cupy_solve, jax_product)},
}

if __name__ == "__main__":
    SCENARIOS[sys.argv[1]]()
