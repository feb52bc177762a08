"""Prints the seconds of PyTorch's GPT-2 in a CUDA graph, for each argument `batch,past,count`.

It reads the weights and tokens from the current folder, and writes the logits there.
It times as `race` in benches/support does.
"""

import functools
import statistics
import sys
import time
from pathlib import Path

import torch
from torch.nn import functional

LAYERS = 12
HEADS = 12
WIDTH = 768
POSITIONS = 1024

WARM_UP_SECONDS = 1
TURNS = 15
BATCH = 5


def read(name: str, dtype: torch.dtype) -> torch.Tensor:
    return torch.frombuffer(bytearray(Path(name).read_bytes()), dtype=dtype).cuda()


@functools.cache
def tensor(name: str) -> torch.Tensor:
    return read(name, torch.bfloat16)


@functools.cache
def matrix(name: str) -> torch.Tensor:
    """The weight of a linear layer, with a row for each output."""
    outputs = len(tensor(f"{name}.bias"))
    return read(f"{name}.weight", torch.bfloat16).view(-1, outputs).T.contiguous()


def linear(x: torch.Tensor, name: str) -> torch.Tensor:
    return functional.linear(x, matrix(name), tensor(f"{name}.bias"))


def norm(x: torch.Tensor, name: str) -> torch.Tensor:
    return functional.layer_norm(
        x, (WIDTH,), tensor(f"{name}.weight"), tensor(f"{name}.bias")
    )


def forward(tokens: torch.Tensor, past: int, cache: torch.Tensor) -> torch.Tensor:
    """The logits after `tokens`, which start their sequences or are one for each."""
    batch, count = tokens.shape
    end = past + count
    embeddings = tensor("wte.weight").view(-1, WIDTH)
    x = (
        functional.embedding(tokens, embeddings)
        + tensor("wpe.weight").view(-1, WIDTH)[past:end]
    )
    for layer in range(LAYERS):
        qkv = linear(norm(x, f"h.{layer}.ln_1"), f"h.{layer}.attn.c_attn")
        qkv = qkv.view(batch, count, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        cache[layer, :, :, :, past:end] = qkv[1:]
        keys, values = cache[layer, :, :, :, :end] if past else qkv[1:]
        heads = functional.scaled_dot_product_attention(
            qkv[0], keys, values, is_causal=not past
        )
        attended = heads.transpose(1, 2).reshape(batch, count, WIDTH)
        x = x + linear(attended, f"h.{layer}.attn.c_proj")
        hidden = linear(norm(x, f"h.{layer}.ln_2"), f"h.{layer}.mlp.c_fc")
        x = x + linear(
            functional.gelu(hidden, approximate="tanh"), f"h.{layer}.mlp.c_proj"
        )
    return functional.linear(norm(x[:, -1], "ln_f"), embeddings)


def turn(graph: torch.cuda.CUDAGraph) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    graph.replay()
    start.record()
    for _ in range(BATCH):
        graph.replay()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3 / BATCH


def run(index: int, batch: int, past: int, count: int) -> float:
    tokens = read(f"tokens-{index}", torch.int64).view(batch, past + count)
    shape = (LAYERS, 2, batch, HEADS, POSITIONS, WIDTH // HEADS)
    cache = torch.zeros(shape, dtype=torch.bfloat16, device=tokens.device)
    if past:
        forward(tokens[:, :past], 0, cache)
    new = tokens[:, past:].contiguous()
    # Libraries choose their kernels in a first pass, which cannot be captured.
    forward(new, past, cache)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        logits = forward(new, past, cache)

    warm = time.monotonic() + WARM_UP_SECONDS
    while time.monotonic() < warm:
        turn(graph)
    seconds = statistics.median(turn(graph) for _ in range(TURNS))
    Path(f"logits-{index}").write_bytes(logits.float().cpu().numpy().tobytes())
    return seconds


with torch.inference_mode():
    for index, case in enumerate(sys.argv[1:]):
        print(run(index, *map(int, case.split(","))))
