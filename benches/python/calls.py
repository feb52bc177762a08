"""What a call from Python costs, beside a Triton launch and a launch from Rust.

It needs a GPU, PyTorch, Triton, and the module of tests/python in a release build.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial

import probes
import torch
import triton
import triton.language as tl

ROUNDS = 21
BLOCK = 1024


@triton.jit
def triton_saxpy(
    a: tl.tensor, x: tl.tensor, y: tl.tensor, n: tl.tensor, block: tl.constexpr
) -> None:
    i = tl.program_id(0) * block + tl.arange(0, block)
    inside = i < n
    tl.store(y + i, tl.load(y + i, inside) + a * tl.load(x + i, inside), inside)


def seconds_each(call: Callable[[], object], calls: int, waits: bool) -> float:
    """The host's time for a call, or with `waits` the time until its kernel ends too."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    if waits:
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / calls


def medians(timers: dict[str, Callable[[], float]]) -> dict[str, float]:
    """In microseconds. The timers take turns, after as many rounds to warm up."""
    rounds = [[timer() for timer in timers.values()] for _ in range(2 * ROUNDS)]
    columns = zip(*rounds[ROUNDS:], strict=True)
    return dict(zip(timers, (1e6 * statistics.median(c) for c in columns), strict=True))


def random_pair(n: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Small integers, so that every sum is exact."""
    x, y = (torch.randint(-8, 9, (n,), device="cuda").float() for _ in range(2))
    return x, y


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def host_cost() -> None:
    n, calls = 1024, 500
    x, start = random_pair(n)
    ours, theirs, eager = (start.clone() for _ in range(3))
    launch = triton_saxpy[(triton.cdiv(n, BLOCK),)]
    work: dict[str, Callable[[], object]] = {
        "Terrane": lambda: probes.saxpy(2.0, x, ours),
        "Triton": lambda: launch(2.0, x, theirs, n, BLOCK),
        "PyTorch's add_": lambda: eager.add_(x, alpha=2.0),
    }
    times = medians(
        {k: partial(seconds_each, f, calls, False) for k, f in work.items()}
    )
    expected = start + 2 * ROUNDS * calls * 2 * x
    assert all(torch.equal(y, expected) for y in (ours, theirs, eager))
    ratio = times["Terrane"] / times["Triton"]
    listed = ", ".join(f"{name} {time:.2f} us" for name, time in times.items())
    print(
        f"  a call: {listed}; {ratio:.2f} of Triton's (at most 1: {verdict(ratio <= 1)})"
    )


def kernel_time() -> None:
    n, calls = 24 << 20, 500
    x, start = random_pair(n)
    from_python, from_rust = start.clone(), start.clone()
    call = partial(probes.saxpy, 2.0, x, from_python)
    times = medians(
        {
            "Python": partial(seconds_each, call, calls, True),
            "Rust": partial(probes.time_from_rust, 2.0, x, from_rust, calls),
        }
    )
    expected = start + 2 * ROUNDS * calls * 2 * x
    assert torch.equal(from_python, expected) and torch.equal(from_rust, expected)
    ratio = times["Python"] / times["Rust"]
    listed = ", ".join(f"from {name} {time:.2f} us" for name, time in times.items())
    print(f"  a kernel: {listed}; {ratio:.3f} (at most 1.02: {verdict(ratio <= 1.02)})")


def main() -> None:
    print(torch.cuda.get_device_name(), "with Triton", triton.__version__)
    streams = {"default": torch.cuda.default_stream(), "side": torch.cuda.Stream()}
    for name, stream in streams.items():
        print(f"On the {name} stream")
        with torch.cuda.stream(stream):
            host_cost()
            kernel_time()
    probes.synchronize()


if __name__ == "__main__":
    main()
