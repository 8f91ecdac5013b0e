"""Where compiled kernels are kept between runs, and how ours are told from other programs'."""

import os
import shutil
import struct
from pathlib import Path

import platformdirs

MARK = "compiled_for_blastrace"  # a symbol in every program, which survives in PoCL's bitcode
_BITCODE_MAGIC, _BLOCK_HEADER, _NAMES_BLOCK = b"BC\xc0\xde", struct.Struct("<II"), 23


def probes_folder() -> Path:
    return platformdirs.user_cache_path("blastrace") / "probes"


def binaries_folder() -> Path:
    """For the runtimes that keep no cache of their own, so that pyopencl keeps one."""
    return platformdirs.user_cache_path("blastrace") / "kernels"


def pocl_folder() -> Path:
    """PoCL's own cache, which all its users share."""
    return Path(os.environ.get("POCL_CACHE_DIR") or platformdirs.user_cache_path("pocl") / "kcache")


def clear() -> int:
    """Drops our compiled programs and the probes' verdicts, and counts the programs."""
    ours = [code.parent for code in pocl_folder().glob("*/*/program.bc") if _may_be_ours(code.read_bytes())]
    ours += [binary.parent for binary in binaries_folder().glob("*/binary")]
    for folder in ours:
        shutil.rmtree(folder)
    for verdict in probes_folder().glob("*"):
        verdict.unlink()
    return len(ours)


def _may_be_ours(bitcode: bytes) -> bool:
    """A damaged program may have lost its mark. PoCL aborts on it, so it is of no use to anyone."""
    return MARK.encode() in bitcode or not _is_whole(bitcode)


def _is_whole(bitcode: bytes) -> bool:
    """LLVM's bitcode is a row of blocks, each with its kind and its length in words. The names come last."""
    start, kind = len(_BITCODE_MAGIC), None
    while start + _BLOCK_HEADER.size <= len(bitcode):
        bits, words = _BLOCK_HEADER.unpack_from(bitcode, start)
        start, kind = start + _BLOCK_HEADER.size + 4 * words, bits >> 2 & 0xFF
    return bitcode.startswith(_BITCODE_MAGIC) and kind == _NAMES_BLOCK and start <= len(bitcode)
