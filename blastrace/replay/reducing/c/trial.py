"""Builds and runs reproduce.c as its reader will, so that the report can say whether it shows the fault."""

import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from blastrace.interfaces.probes import VARIABLES

_GAVE_UP = (2, 127)  # the program itself, or the loader


def tried(files: Iterable[Path], library: str, seconds: float) -> str:
    """A sentence on how it went."""
    environment = {name: value for name, value in os.environ.items() if name not in VARIABLES}
    if "/" in library:
        folders = [str(Path(library).absolute().parent), environment.get("LD_LIBRARY_PATH")]
        environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
    compiler = shlex.split(os.environ.get("CC", "")) or ["cc"]
    linked = str(Path(library).absolute()) if "/" in library else f"-l:{library}"
    with tempfile.TemporaryDirectory(prefix="blastrace-") as folder:
        for file in files:
            Path(folder, file.name).symlink_to(file.absolute())

        def status_of(*command: str) -> int:
            return subprocess.run(command, cwd=folder, env=environment, capture_output=True, timeout=seconds).returncode

        try:
            if status_of(*compiler, "reproduce.c", linked, "-lm", "-ldl"):
                return "reproduce.c was not tried: it could not be built with this library."
            status = status_of("./a.out")
        except OSError:
            return "reproduce.c was not tried: no C compiler runs here."
        except subprocess.TimeoutExpired:
            return f"reproduce.c was tried on this library, and had not ended after {seconds:.0f} s."
    if status in _GAVE_UP:
        return "reproduce.c was not tried: it could not make the call on this library."
    if status == 0:
        return "reproduce.c was tried on this library, and did NOT fail: the fault needs more than it repeats."
    ending = f"ends in {signal.Signals(-status).name}" if status < 0 else f"exits with {status}"
    return f"reproduce.c was tried on this library, and {ending}."
