"""Reaches instructions that NVIDIA's OpenCL compiler refuses in source but its driver takes in a binary.

A kernel writes them as inline assembly behind MARK, which makes them comments. On NVIDIA a program's binary is PTX
text, so they can be uncovered there, and the program built again. A kernel for Hopper also has directives for its
header, behind `//^`, and is built for Hopper's own target.
"""

import re
from typing import Any

import pyopencl as cl

MARK = "//@"
_LEAST_VERSION = (8, 5)  # older assemblers misread a tensor map's strides, so they had better refuse the program


def uncovered(ptx: bytes) -> bytes:
    directives = re.findall(rb"//\^(.*)", ptx)
    return (_for_hopper(ptx, directives) if directives else ptx).replace(MARK.encode(), b"")


def _for_hopper(ptx: bytes, directives: list[bytes]) -> bytes:
    def recent(match: re.Match[bytes]) -> bytes:
        return b".version %d.%d" % max((int(match[1]), int(match[2])), _LEAST_VERSION)

    ptx = re.sub(rb"\.version (\d+)\.(\d+)", recent, ptx)
    ptx = re.sub(rb"\.target sm_\w+", b".target sm_90a", ptx)
    return ptx.replace(b".reqntid", b"\n".join([*directives, b".reqntid"]))


def rebuilt(program: cl.Program, context: cl.Context, device: cl.Device) -> cl.Program:
    built: Any = program  # pyopencl's stubs don't know these attributes
    binary = cl.Program(context, [device], [uncovered(built.binaries[built.devices.index(device)])])
    binary.build()
    return binary
