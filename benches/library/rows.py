"""Prints the seconds that PyTorch takes for each argument: `function,type,rows,cols,k`.

It times as rows.rs does.
"""

import statistics
import sys
from collections.abc import Callable

import torch
from torch.nn import functional

TURNS = 15
BATCH = 5
CALLS = 16
EPSILON = 1e-5
TYPES = {"f32": torch.float32, "bf16": torch.bfloat16}


def turn(graph: torch.cuda.CUDAGraph) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    graph.replay()
    start.record()
    for _ in range(BATCH):
        graph.replay()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3 / BATCH / CALLS


def time(name: str, dtype: torch.dtype, rows: int, cols: int, k: int) -> float:
    inputs = torch.randn(CALLS, rows, cols, device="cuda", dtype=dtype)
    weight, bias = (torch.randn(cols, device="cuda", dtype=dtype) for _ in range(2))
    functions: dict[str, Callable[[torch.Tensor], object]] = {
        "softmax": lambda x: torch.softmax(x, dim=1),
        "layer_norm": lambda x: functional.layer_norm(
            x, (cols,), weight, bias, EPSILON
        ),
        "rms_norm": lambda x: functional.rms_norm(x, (cols,), weight, EPSILON),
        "arg_max_rows": lambda x: torch.argmax(x, dim=1),
        "top_k": lambda x: torch.topk(x, k, dim=1),
    }
    functions[name](inputs[0])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        # They are kept, so that each call writes memory of its own.
        _outputs = [functions[name](x) for x in inputs]
    return statistics.median(turn(graph) for _ in range(TURNS))


def main() -> None:
    for case in sys.argv[1:]:
        name, dtype, rows, cols, k = case.split(",")
        print(time(name, TYPES[dtype], int(rows), int(cols), int(k)))


main()
