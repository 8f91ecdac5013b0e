"""Calls the BLAS in argv[1] from several kinds of frame, and writes to `wanted` where Python itself says each was."""

import ctypes
import json
import sys
import threading
from pathlib import Path

dot, x = ctypes.CDLL(sys.argv[1]).cblas_ddot, (ctypes.c_double * 1)()
wanted = []


def here():
    wanted.append(f"{__file__}:{sys._getframe(1).f_lineno}")
    return 1


def function():
    return dot(here(), x, 1, x, 1)


def generator():
    yield dot(here(), x, 1, x, 1)


def in_a_thread(target, *args):
    thread = threading.Thread(target=target, args=args)
    thread.start()
    thread.join()


for _ in range(100):  # often enough for the interpreter to specialize
    function()
next(generator())
in_a_thread(function)
json.dumps(1j, default=lambda value: dot(here(), x, 1, x, 1))
in_a_thread(dot, 1, x, 1, x, 1)
Path("wanted").write_text("\n".join(wanted))
