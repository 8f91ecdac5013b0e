"""Where the elements of an operand lie in memory."""

from typing import Literal, NamedTuple

# "givens" is rotm's five numbers, whose first says which of the others are in use. A "predicate" is a function.
Structure = Literal["general", "symmetric", "hermitian", "triangular", "reflectors", "givens", "predicate"]


class Layout(NamedTuple):
    """One formula for vectors and for dense, banded and packed matrices.

    Element (i, j) is stored if -above <= i - j <= below, and lies at `position(i, j)` from the operand's address.
    A vector is one column. A band is a dense matrix whose column stride is one short. The columns of a packed
    matrix grow (upper) or shrink (lower) by one element each, which is its `col_growth` of 1 or -1.
    """

    rows: int
    cols: int
    start: int
    row_stride: int
    col_stride: int
    below: int
    above: int
    row_growth: int = 0
    col_growth: int = 0
    structure: Structure = "general"
    unit_diagonal: bool = False

    def position(self, i: int, j: int) -> int:
        growth = self.row_growth * (i * (i - 1) // 2) + self.col_growth * (j * (j - 1) // 2)
        return self.start + i * self.row_stride + j * self.col_stride + growth

    @property
    def empty(self) -> bool:
        return self.rows == 0 or self.cols == 0

    @property
    def full(self) -> bool:
        """Whether every element of the rectangle is stored."""
        return self.below >= self.rows - 1 and self.above >= self.cols - 1

    @property
    def extent(self) -> int:
        """The fewest elements that an array holding this operand can have."""
        if self.empty:
            return 0
        last_col = min(self.cols - 1, self.rows - 1 + self.above)
        last_row = min(self.rows - 1, last_col + self.below)
        return max(self.position(0, 0), self.position(last_row, last_col)) + 1

    @property
    def stored(self) -> int:
        """How many elements are stored."""
        missing = _corner(self.rows - 1 - self.below, self.cols) + _corner(self.cols - 1 - self.above, self.rows)
        return self.rows * self.cols - missing

    def transposed(self) -> "Layout":
        return self._replace(
            rows=self.cols,
            cols=self.rows,
            row_stride=self.col_stride,
            col_stride=self.row_stride,
            below=self.above,
            above=self.below,
            row_growth=self.col_growth,
            col_growth=self.row_growth,
        )

    def reversed(self) -> "Layout":
        """With the last row first and the last column first, which makes a lower triangle of an upper one."""
        return self._replace(
            start=self.position(self.rows - 1, self.cols - 1),
            row_stride=self.row_growth * (2 - self.rows) - self.row_stride,
            col_stride=self.col_growth * (2 - self.cols) - self.col_stride,
            below=self.above + (self.rows - self.cols),
            above=self.below - (self.rows - self.cols),
        )

    def block(self, row: int, col: int, rows: int, cols: int) -> "Layout":
        """The rows x cols part whose first element is (row, col). Off the diagonal it is a general matrix."""
        return self._replace(
            rows=rows,
            cols=cols,
            start=self.position(row, col),
            row_stride=self.row_stride + self.row_growth * row,
            col_stride=self.col_stride + self.col_growth * col,
            below=self.below - (row - col),
            above=self.above + (row - col),
            structure=self.structure if row == col else "general",
            unit_diagonal=self.unit_diagonal and row == col,
        )


def _corner(side: int, width: int) -> int:
    """The elements in a corner triangle with this side, cut off at `width`."""
    side = max(side, 0)
    cut = max(side - width, 0)
    return (side * (side + 1) - cut * (cut + 1)) // 2


def dense(rows: int, cols: int, row_stride: int, col_stride: int, start: int = 0) -> Layout:
    return Layout(rows, cols, start, row_stride, col_stride, below=max(rows - 1, 0), above=max(cols - 1, 0))
