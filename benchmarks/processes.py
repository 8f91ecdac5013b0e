"""Times whole processes."""

import os
import subprocess
import sys
import time


def measured(*arguments: object, allowed: tuple[int, ...] = (0,)) -> tuple[float, float]:
    """The seconds and the peak megabytes of a Python process, its start included."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in allowed:
        sys.exit(f"{arguments} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024
