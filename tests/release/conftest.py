"""Each golden/release-* folder holds files that a release wrote. They never change, and later code is held to them."""

import shutil
import subprocess

import pytest
from support import LIBRARIES, REFERENCE_BLAS, ROOT


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """A copy of the folder, with its C programs built."""
    folder = shutil.copytree(ROOT / "golden/release-0.1", tmp_path_factory.mktemp("release") / "0.1")
    for words in (
        ["programs/c_calls.c", "-o", "c_calls", REFERENCE_BLAS],
        ["programs/lapack_calls.c", "-o", "lapack_calls", LIBRARIES / "lapack/liblapack.so.3"],
        ["programs/faulty.c", "-o", "libfaulty.so", "-shared", "-fPIC"],
    ):
        subprocess.run(["cc", *words], cwd=folder, check=True)
    return folder
