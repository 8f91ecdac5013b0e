"""Compiles the recorder on first use."""

import os
import platform
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import platformdirs
import xxhash

from blastrace.record import entry_points
from blastrace.routines.errors import SettingError

_SOURCES = Path(__file__).parent / "c"
_FLAGS = ("-std=gnu11", "-fPIC", "-fvisibility=hidden", "-fexceptions", "-pthread", f"-I{_SOURCES}")


def recorder() -> Path:
    """The shared library, from the cache if it is there."""
    if (sys.platform, sys.byteorder, sys.maxsize) != ("linux", "little", 2**63 - 1):
        raise SettingError("recording a program needs 64-bit, little-endian Linux")
    generated = entry_points.source()
    written = [path.read_text() for path in sorted(_SOURCES.glob("*.[ch]"))]
    # The machines of a cluster may share a home directory, and differ.
    digest = xxhash.xxh3_64_hexdigest(repr([generated, written, platform.machine(), platform.libc_ver()]).encode())
    library = platformdirs.user_cache_path("blastrace") / f"recorder-{digest}.so"
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=library.parent) as name:
            scratch = Path(name)
            (scratch / "entry_points.c").write_text(generated)
            # Optimizing a thousand functions that only pass arguments on would take longer than it ever saves.
            _compile("-O0", "-c", scratch / "entry_points.c", "-o", scratch / "entry_points.o")
            inputs = [*_SOURCES.glob("*.c"), scratch / "entry_points.o"]
            _compile("-O2", "-shared", *inputs, "-ldl", "-o", scratch / "recorder.so")
            (scratch / "recorder.so").replace(library)
    return library


def _compile(*arguments: str | Path) -> None:
    compiler = shlex.split(os.environ.get("CC", "")) or ["cc"]
    try:
        subprocess.run(
            [*compiler, *_FLAGS, *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True
        )
    except OSError as error:
        raise SettingError(
            f"the recorder is compiled on first use, but the C compiler {compiler[0]!r} cannot be run: "
            f"{error.strerror}. Install gcc or clang, or set CC"
        ) from None
    except subprocess.CalledProcessError as error:
        raise SettingError(f"{compiler[0]} could not compile the recorder:\n{error.stderr[:2000]}") from None
