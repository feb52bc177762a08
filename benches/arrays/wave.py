"""The scheme of examples/wave/basin.rs in CuPy, updating in place as that does.

Arguments: the steps in a batch, and then the cells along a side of each basin. For
each basin, in float32 and in float64, prints the seconds of a step and the final error.
"""

import math
import sys
from typing import Any

import cupy as cp
from timing import seconds

COURANT = 0.5
DOWN = 2.0 * math.pi
ACROSS = 3.0 * math.pi
FREQUENCY = math.hypot(DOWN, ACROSS)


class Basin:
    def __init__(self, cells: int, dtype: Any) -> None:
        centres, edges = (cp.arange(cells) + 0.5) / cells, cp.arange(1, cells) / cells
        rows, columns = cp.cos(centres * DOWN)[:, None], cp.cos(centres * ACROSS)
        swing = math.sin(FREQUENCY * -0.5 * COURANT / cells) / FREQUENCY
        self.cells, self.steps, self.start = cells, 0, rows * columns
        self.height = self.start.astype(dtype)
        self.down = cp.zeros((cells + 1, cells), dtype)
        self.across = cp.zeros((cells, cells + 1), dtype)
        self.down[1:-1] = cp.sin(edges * DOWN)[:, None] * columns * (DOWN * swing)
        self.across[:, 1:-1] = rows * cp.sin(edges * ACROSS) * (ACROSS * swing)

    def step(self) -> None:
        height, down, across = self.height, self.down, self.across
        inner_down, inner_across = down[1:-1], across[:, 1:-1]
        inner_down -= (height[1:] - height[:-1]) * COURANT
        inner_across -= (height[:, 1:] - height[:, :-1]) * COURANT
        outflow = (down[1:] - down[:-1]) + (across[:, 1:] - across[:, :-1])
        height -= outflow * COURANT
        self.steps += 1

    def error(self) -> float:
        exact = self.start * math.cos(FREQUENCY * self.steps * COURANT / self.cells)
        return math.sqrt(float(((self.height - exact) ** 2).mean()))


def main() -> None:
    batch, *sides = map(int, sys.argv[1:])
    for cells in sides:
        for dtype in (cp.float32, cp.float64):
            basin = Basin(cells, dtype)
            print(
                seconds(basin.step, batch, cp.cuda.Device().synchronize), basin.error()
            )


main()
