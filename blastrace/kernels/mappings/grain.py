"""How the memory-bound kernels are fitted to a device. See cl/wide.cl."""

from typing import NamedTuple

from blastrace.kernels.runtime.plan import Plan, Program, View, pieces
from blastrace.routines.types import TYPES, is_complex, real_of

_GROUPS_PER_CORE, _GROUPS_PER_GPU_UNIT = 16, 4
_MULTIPLE_IN_SHORT_LOOPS = 8


class Grain(NamedTuple):
    width: int  # the real numbers in a vector register
    lanes: int  # the elements that an item moves at once
    group: int  # the items in a work-group

    @classmethod
    def of(cls, plan: Plan, gpu_bytes: int = 16) -> "Grain":
        device = plan.device
        register_bytes = gpu_bytes if device.is_gpu else max(device.vector_bytes, 16)
        width = register_bytes // TYPES[real_of(plan.compute)].size
        # A group's sums pass through local memory, at up to 128 bytes an item, and the runtime may need some too.
        items = min(256, device.max_work_group, device.local_memory // 160) if device.is_gpu else 1
        return cls(width, width // 2 if is_complex(plan.compute) else width, 2 ** (items.bit_length() - 1))

    def program(self, plan: Plan, *files: str, source: View, target: View, **defines: int) -> Program:
        sizes = {"WIDTH": self.width, "GROUP": self.group}
        return plan.program("wide.cl", "columns.cl", *files, source=source, target=target, **sizes, **defines)


def slice_length(plan: Plan, terms: int, groups: int, shortest: int) -> int:
    """How many terms of a sum each group should take to keep the device busy: a multiple of `shortest`."""
    wanted = plan.device.compute_units * (_GROUPS_PER_GPU_UNIT if plan.device.is_gpu else _GROUPS_PER_CORE)
    slices = max(wanted // (groups * plan.batch_count), 1)
    multiple = max(pieces(terms, slices * shortest), 1)
    return shortest * (min(multiple, _MULTIPLE_IN_SHORT_LOOPS) if plan.device.loop_limit else multiple)
