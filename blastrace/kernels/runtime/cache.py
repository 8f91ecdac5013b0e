"""Where compiled kernels are kept between runs, and how ours are told from other programs'."""

import os
import shutil
from pathlib import Path

import platformdirs

MARK = "compiled_for_blastrace"  # a symbol in every program, which survives in PoCL's bitcode


def binaries_folder() -> Path:
    """For the runtimes that keep no cache of their own, so that pyopencl keeps one."""
    return platformdirs.user_cache_path("blastrace") / "kernels"


def pocl_folder() -> Path:
    """PoCL's own cache, which all its users share."""
    return Path(os.environ.get("POCL_CACHE_DIR") or platformdirs.user_cache_path("pocl") / "kcache")


def clear() -> int:
    """Drops our compiled programs, and counts them."""
    ours = [code.parent for code in pocl_folder().glob("*/*/program.bc") if MARK.encode() in code.read_bytes()]
    ours += [binary.parent for binary in binaries_folder().glob("*/binary")]
    for folder in ours:
        shutil.rmtree(folder)
    return len(ours)
