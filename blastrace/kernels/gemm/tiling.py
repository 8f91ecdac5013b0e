"""How a GPU's kernels cut up a product, and which factors they can read where they lie."""

from typing import NamedTuple

from blastrace.kernels.runtime.plan import Plan, View, pieces
from blastrace.routines.types import TYPES

ALIGNMENT = 16  # bytes in the widest access
LINE = 128  # bytes in a cache line


class Tiling(NamedTuple):
    """The parameters of the GPU kernels, as defaults/gemm_gpu.toml explains them."""

    tile_m: int
    tile_n: int
    tile_k: int
    item_m: int
    item_n: int
    aligned: int = 0
    stages: int = 0
    slices: int = 1

    @property
    def tensor_cores(self) -> bool:
        return self.stages > 0

    @property
    def items(self) -> int:
        """Those that hold a tile's sums."""
        return self.tile_m * self.tile_n // (self.item_m * self.item_n)

    @property
    def macros(self) -> dict[str, int]:
        return {name.upper(): value for name, value in self._asdict().items() if name != "slices"}

    def tiles(self, d: View) -> int:
        return pieces(d.rows, self.tile_m) * pieces(d.cols, self.tile_n)

    def turns(self, k: int) -> int:
        """The most that a work-item's loops take: for each of its terms, to multiply, to read and to copy."""
        terms = pieces(k, self.tile_k * self.slices) * self.tile_k
        return terms * ((self.item_m + 1) * (self.item_n + 1) + 3 * (self.item_m + self.item_n) + 8)

    def factor_type(self, plan: Plan, factor: View) -> str:
        """The type in which an aligned kernel takes this factor."""
        return factor.type if self.tensor_cores else plan.compute

    def can_read(self, plan: Plan, factor: View) -> bool:
        """Whether the kernel can read the factor where it lies."""
        if not self.aligned:
            return True
        down = factor if factor.layout.row_stride == 1 else factor.transposed()
        plain = factor.type == self.factor_type(plan, factor) and factor.layout.structure == "general"
        has_runs = starts_runs if self.tensor_cores else lies_in_runs  # the former's copies can stop inside a run
        return plain and has_runs(down, ALIGNMENT // TYPES[factor.type].size)


def starts_runs(view: View, run: int) -> bool:
    """Whether it is a full matrix whose columns are contiguous, and start at multiples of this many elements."""
    layout = view.layout
    counts = (layout.start, layout.col_stride, view.batch_stride)
    return layout.row_stride == 1 and layout.full and all(count >= 0 and count % run == 0 for count in counts)


def lies_in_runs(view: View, run: int) -> bool:
    """Whether its columns also end at such multiples."""
    return starts_runs(view, run) and view.rows % run == 0


def padded_rows(factor: View, type_name: str) -> int:
    line = LINE // TYPES[type_name].size
    return pieces(factor.rows, line) * line
