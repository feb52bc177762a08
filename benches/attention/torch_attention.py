"""Times PyTorch's default attention, one turn for each line of standard input.

A line is the batches, heads, heads of keys, queries, keys, head size, and 1 if it is causal.
A turn replays a graph of several runs, as `turn` in main.rs does.
"""

import functools
import sys

import torch
from torch.nn.functional import scaled_dot_product_attention

RUNS = 5


@functools.lru_cache(maxsize=1)
def record(line: str) -> tuple[torch.cuda.CUDAGraph, list[torch.Tensor]]:
    batches, heads, key_heads, queries, keys, size, causal = map(int, line.split())
    shapes = [(heads, queries), (key_heads, keys), (key_heads, keys)]
    q, k, v = (
        torch.randn(batches, *shape, size, device="cuda", dtype=torch.bfloat16)
        for shape in shapes
    )

    def run() -> None:
        scaled_dot_product_attention(
            q, k, v, is_causal=bool(causal), enable_gqa=heads != key_heads
        )

    run()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(RUNS):
            run()
    return graph, [q, k, v]


def main() -> None:
    for line in sys.stdin:
        graph, _ = record(line)
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        graph.replay()
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        print(start.elapsed_time(end) / 1e3 / RUNS, flush=True)


main()
