"""What a capture or a report says of the machine that made it."""

import platform
from importlib.metadata import distributions


def this_machine() -> dict[str, str]:
    installed = {name: next(iter(distributions(name=name)), None) for name in ("blastrace", "numpy", "pyopencl")}
    return {
        "host": platform.node(),
        "system": f"{platform.system()} {platform.release()} {platform.machine()}",
        "python": platform.python_version(),
        **{name: found.version for name, found in installed.items() if found},
    }
