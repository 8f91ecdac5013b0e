"""Compiles the recorder on first use."""

import ctypes
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs
import xxhash

from blastrace.layers.link import RECORDER_NAME
from blastrace.routines.errors import SettingError

_PACKAGE = Path(__file__).parents[1]
_SOURCES = _PACKAGE / "record" / "c"
_GENERATED_FROM = ("routines", "interfaces", "layers", "formats/capture", "record")
_SUFFIXES = (".py", ".c", ".h", ".txt")
_FLAGS = ("-std=gnu11", "-O2", "-ftree-vectorize", "-fno-strict-aliasing", "-fPIC", "-fvisibility=hidden", "-pthread")
# The stubs are no landing places for Arm's branch protection.
_PROCESSOR_FLAGS = {"x86_64": (), "aarch64": ("-mbranch-protection=none",)}
_LONGEST_PATH = 254  # that LD_AUDIT takes


def recorder_for(directory: Path) -> tuple[Path, ctypes.CDLL]:
    """The path for LD_AUDIT, and the server's own copy. It lies in the run's directory too."""
    if platform.machine() not in _PROCESSOR_FLAGS or platform.libc_ver()[0] != "glibc":
        raise SettingError("recording a program needs Linux with glibc, on x86-64 or 64-bit Arm")
    # The machines of a cluster may share a home directory, and differ.
    sources = sorted(
        path for folder in _GENERATED_FROM for path in (_PACKAGE / folder).rglob("*") if path.suffix in _SUFFIXES
    )
    digest = xxhash.xxh3_64(repr([platform.machine(), platform.libc_ver()]).encode())
    for source in sources:
        digest.update(source.read_bytes())
    cached = platformdirs.user_cache_path("blastrace") / f"recorder-{digest.hexdigest()}.so"
    own = directory / RECORDER_NAME
    problem = ""
    # The cached one comes first, since processes may outlive the run's directory.
    for path in _candidates(cached, own):
        try:
            if ":" in str(path) or len(os.fsencode(path)) > _LONGEST_PATH:
                raise OSError(f"{path} has a colon or is too long for LD_AUDIT")
            return path, ctypes.CDLL(str(path))
        except OSError as error:
            problem = str(error)
    remedy = "set XDG_CACHE_HOME or TMPDIR to a short, plain path where programs may be written and run"
    raise SettingError(f"the recorder cannot be loaded ({problem}); {remedy}")


def _candidates(cached: Path, own: Path) -> Iterator[Path]:
    if not _is_whole(cached):
        _compile(own)
        with suppress(OSError):  # without a cache, each run compiles
            _keep(own, cached)
    if _is_whole(cached):
        own.unlink(missing_ok=True)
        own.symlink_to(cached)
        yield cached
        own.unlink()
        shutil.copyfile(cached, own)
    yield own


def _checksum_of(library: Path) -> str:
    return xxhash.xxh3_64_hexdigest(library.read_bytes())


def _is_whole(library: Path) -> bool:
    with suppress(OSError):
        return library.with_suffix(".sum").read_text() == _checksum_of(library)
    return False


def _keep(library: Path, cached: Path) -> None:
    cached.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cached.parent) as scratch:
        Path(shutil.copy(library, scratch)).replace(cached)
    cached.with_suffix(".sum").write_text(_checksum_of(library))


def _compile(target: Path) -> None:
    from blastrace.record import header

    compiler = shlex.split(os.environ.get("CC", "")) or ["cc"]
    flags = [*_FLAGS, *_PROCESSOR_FLAGS[platform.machine()], f"-I{_SOURCES}", "-I.", "-shared", "-Wl,-z,now"]
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        for name, text in header.files().items():
            Path(scratch, name).write_text(text)
        command = [*compiler, *flags, "tables.c", *sorted(map(str, _SOURCES.glob("*.c"))), "-ldl", "-o", str(target)]
        try:
            subprocess.run(command, cwd=scratch, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)
        except OSError as error:
            raise SettingError(
                f"the recorder is compiled on first use, but the C compiler {compiler[0]!r} cannot be run: "
                f"{error.strerror}. Install gcc or clang, or set CC"
            ) from None
        except subprocess.CalledProcessError as error:
            remedy = "Install gcc or clang and the C library's headers, or set CC"
            raise SettingError(
                f"{compiler[0]} could not compile the recorder. {remedy}\n{error.stderr[:2000]}"
            ) from None
