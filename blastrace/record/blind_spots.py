"""Says what a program called or loaded that the recorder cannot see."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from blastrace.formats import Unseen
from blastrace.interfaces.elf import Elf, text_at


class Tripwire(NamedTuple):
    """Functions of a BLAS or LAPACK that are not logged. The recorder notes whether any of them is called."""

    patterns: tuple[str, ...]  # of names, undecorated
    unseen: Unseen
    on_device: bool = False  # then the patterns are of whole symbols


def _extension(what: str, *patterns: str, on_device: bool = False) -> Tripwire:
    unseen = Unseen("extension", f"the program called {what}, which blastrace does not log")
    return Tripwire(patterns, unseen, on_device)


_LAPACK = "[sdcz][gpshtoub][ebtgoypsrnd]"  # a precision, and a type of matrix
# The first that matches counts.
TRIPWIRES = (
    Tripwire((), Unseen("lapack", "the program called a LAPACKE that has LAPACK linked into it, which cannot be seen")),
    _extension("a matrix copy or sum, such as omatcopy", "?[io]matcopy", "mkl_?[io]mat[ac]*", "?geadd"),
    _extension("a GEMM on packed matrices", "?gemm_compute", "gemm_*_compute"),
    _extension("a GEMM of integers or of mixed types", "gemm_[se][0-9]*[0-9]", "scgem[mv]", "dzgem[mv]"),
    _extension("a batched routine other than GEMM", "[sdczh]*_batch", "[sdczh]*_batch_strided"),
    _extension("a 16-bit routine other than GEMM", "sbdot", "sbgemv", "shgemv", "bgemv", "sb[sd]tobf16", "?bf16to?"),
    _extension("a search or sum such as iamin", "i?amin", "i[sd]m[ai][nx]", "[sd]am[ai][nx]", "[sd]sum"),
    Tripwire(
        tuple(_LAPACK + "[a-z0-9]" * letters for letters in (2, 3, 4)),
        Unseen("lapack", "the program or its library called a LAPACK routine whose name blastrace does not know"),
    ),
    _extension(
        "cuBLAS's LAPACK, such as getrfBatched", "cublas?@(getr[fis]|geqrf|gels|matinv)Batched*", on_device=True
    ),
    _extension(
        "a cuBLAS function such as GemmGroupedBatchedEx or CopyEx, or its legacy or Xt interface",
        "cublas?(Xt)[SDCZI]!(reate*|estroy*|evice*|et*|hutdown|nit)",
        "cublas*Ex?(_64)",
        on_device=True,
    ),
    _extension(
        "a CLBlast routine such as Had, Omatcopy or a half-precision Gemv",
        "CLBlast[SDCZHi]!(lear*|*TempBufferSize)",
        "_ZN7clblast[3-8][A-Z]*([a-z0-9])I*EENS_10StatusCode*",
        on_device=True,
    ),
)
HIDDEN_BY_LAPACKE = 0  # the recorder itself trips this one

_ON_GPU = re.compile(r"lib(rocblas|hipblas|clblas\.|magma|mkl_sycl|cusolver\.|cudnn\.|cutensor\.)", re.IGNORECASE)
_WITH_OWN_KERNELS = re.compile(
    r"(lib)?(onnxruntime[._]|tensorflow_cc|jax_common|xla_extension|torch_cuda\.|_routines_linalg\.)"
)
_MAY_HOLD_ONEDNN = re.compile(r"torch_cpu|dnnl|mkldnn|tensorflow|jax|xla|openvino")
# Libraries start these with an environment of their own, to ask about the system.
_QUERY_TOOLS = {"ldconfig", "ld", "cc", "gcc", "objdump", "git", "uname", "lscpu", "file"}
_COMMON_BLAS = re.compile(r"(cblas_[sdcz](gemm|gemv|dot|axpy)|[sdcz](gemm|gemv|dot|axpy)_)")

NEVER_LOADED = Unseen(
    "static", "the program never loaded the recorder, so it is probably statically linked, setuid or 32-bit"
)


def of_escaped_child(path: str) -> Unseen | None:
    name = Path(path).name
    if name in _QUERY_TOOLS:
        return None
    return Unseen("child", f"{name} was started without the recorder's variables, so its calls are not logged")


def in_objects(paths: Collection[str]) -> list[Unseen]:
    """From the programs and libraries that were loaded."""
    return [unseen for path in paths for unseen in _in_object(path)] if paths else [NEVER_LOADED]


@cache
def _in_object(path: str) -> tuple[Unseen, ...]:
    return tuple(_look_into(Path(path).name, Elf(path)))


def _look_into(name: str, file: Elf) -> Iterator[Unseen]:
    if _ON_GPU.match(name):
        yield Unseen("gpu", f"the program loaded the GPU library {name}, whose calls cannot be seen")
    elif _MAY_HOLD_ONEDNN.search(name) and file.holds(".rodata", b"onednn_verbose"):
        such_as = "such as bfloat16 products and convolutions"
        yield Unseen("onednn", f"the program loaded oneDNN, in {name}, whose calls cannot be seen, {such_as}")
    elif _WITH_OWN_KERNELS.match(name):
        yield Unseen("kernels", f"the program loaded {name}, which may multiply matrices with kernels of its own")
    elif _has_private_blas(file):
        yield Unseen("static", f"{name} has BLAS routines linked into it, and its calls to them cannot be seen")


def _has_private_blas(file: Elf) -> bool:
    """A library that exports its routines is a BLAS. A program calls its own directly, exported or not."""
    stems = (b"gemm", b"gemv", b"dot", b"axpy")
    if ".interp" not in file.sections and any(file.holds(".dynstr", stem) for stem in stems):
        return False
    for table, names_section in (".symtab", ".strtab"), (".dynsym", ".dynstr"):
        if any(file.holds(names_section, stem + ending) for stem in stems for ending in (b"_\0", b"\0")):
            names = file.section(names_section)
            if any(_COMMON_BLAS.fullmatch(text_at(names, function.name_at)) for function in file.functions(table)):
                return True
    return False


def why_nothing_was_logged(unseen: Iterable[Unseen], *, filtered: bool) -> str:
    cause = "it may have made none that BLASTRACE_ROUTINES matches" if filtered else "the program made none"
    return f"no BLAS call was logged: {next((each.text for each in unseen if not filtered), cause)}"
