"""Prints the seconds that PyTorch's softmax takes. Arguments: a row's length, then each matrix's.

It times as `race` in benches/support does.
"""

import statistics
import sys

import torch

TURNS = 15
BATCH = 5


def turn(x: torch.Tensor) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.softmax(x, dim=1)
    start.record()
    for _ in range(BATCH):
        torch.softmax(x, dim=1)
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3 / BATCH


def main() -> None:
    cols, *lengths = map(int, sys.argv[1:])
    for length in lengths:
        x = torch.randn(length // cols, cols, device="cuda")
        print(statistics.median(turn(x) for _ in range(TURNS)))


main()
