"""For each formula of formulas.rs, prints the seconds that PyTorch takes eagerly, and compiled.

Arguments: the rows, the columns, and the runs in a batch.
"""

import sys
from collections.abc import Callable
from functools import partial

import torch
from timing import seconds
from torch import Tensor


def chain(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return torch.exp(-a * a) * b + torch.sqrt(torch.abs(c)) * 0.5 - a


FORMULAS: list[Callable[[Tensor, Tensor, Tensor], Tensor]] = [
    chain,
    lambda a, b, c: (a * b + 1.0).abs().sqrt().sum(),
    lambda a, b, c: (a * b).sum(dim=0),
    lambda a, b, c: (a * b).sum(dim=1),
    lambda a, b, c: a * b[0] + c[:, :1],
    lambda a, b, c: (a.T * 2.0).contiguous(),
]


def main() -> None:
    rows, columns, batch = map(int, sys.argv[1:])
    inputs = [torch.randn(rows, columns, device="cuda") for _ in range(3)]
    for eager in FORMULAS:
        both = [partial(f, *inputs) for f in (eager, torch.compile(eager))]
        torch.testing.assert_close(both[0](), both[1](), rtol=1e-4, atol=1e-2)
        print(*(seconds(work, batch, torch.cuda.synchronize) for work in both))


if __name__ == "__main__":
    main()
