"""Times PyTorch's eager autograd, forward and backward, as workload.rs times the tape.

Arguments: the device, and the workloads. Each has a folder of its name, with its
inputs, and its gradients are written there. For each, prints the seconds of its
formula, and then those of PyTorch's own operator if there is one.
"""

import math
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.autograd import grad
from torch.nn import functional

DEVICE = sys.argv[1]
WARM_UP_SECONDS = 0.2
TIME_LIMIT_SECONDS = 2
TURNS = 15
BATCH = 5

# A forward and a backward pass, which give the gradient of each input.
Gradients = Callable[[], Sequence[Tensor]]


def read(path: Path, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.frombuffer(bytearray(path.read_bytes()), dtype=dtype).to(DEVICE)


def stencil(folder: Path) -> list[Gradients]:
    rate = 0.2
    d_next = read(folder / "d_next")
    side = math.isqrt(len(d_next))
    d_next = d_next.view(side, side)
    heat = read(folder / "heat").view(side, side).requires_grad_()
    weights = [[0, rate, 0], [rate, 1 - 4 * rate, rate], [0, rate, 0]]
    kernel = torch.tensor([[weights]], device=DEVICE)

    def finish(inside: Tensor) -> Sequence[Tensor]:
        following = heat.clone()
        following[1:-1, 1:-1] = inside
        return tuple(grad(following, heat, d_next))

    def formula() -> Sequence[Tensor]:
        around = heat[:-2, 1:-1] + heat[2:, 1:-1] + heat[1:-1, :-2] + heat[1:-1, 2:]
        return finish(torch.add((1 - 4 * rate) * heat[1:-1, 1:-1], around, alpha=rate))

    def operator() -> Sequence[Tensor]:
        inside = functional.conv2d(heat.view(1, 1, side, side), kernel)
        return finish(inside.view(side - 2, side - 2))

    return [formula, operator]


def nbody(folder: Path) -> list[Gradients]:
    softening = 0.01
    chunk = 4096
    # With the axes first, the sums over bodies run along memory.
    positions = read(folder / "positions").view(-1, 3).T.contiguous().requires_grad_()
    seeds = read(folder / "d_accelerations").view(-1, 3).T.contiguous()
    masses = read(folder / "masses").requires_grad_()

    def formula() -> Sequence[Tensor]:
        d_positions = torch.zeros_like(positions)
        d_masses = torch.zeros_like(masses)
        # Each chunk goes backwards at once, so that only its pairs are in memory.
        for start in range(0, len(masses), chunk):
            bodies = slice(start, start + chunk)
            towards = positions[:, None, :] - positions[:, bodies, None]
            pull = masses * (towards.square().sum(0) + softening) ** -1.5
            accelerations = (pull * towards).sum(2)
            shares = grad(accelerations, (positions, masses), seeds[:, bodies])
            d_positions += shares[0]
            d_masses += shares[1]
        return d_positions.T, d_masses

    return [formula]


def black_scholes(folder: Path) -> list[Gradients]:
    rate = 0.02
    volatility = 0.3
    drift = rate + volatility**2 / 2
    inputs = [read(folder / n).requires_grad_() for n in ("spot", "strike", "years")]
    seeds = [read(folder / name) for name in ("d_call", "d_put")]

    def normal_below(x: Tensor) -> Tensor:
        return 0.5 * torch.erfc(x * -math.sqrt(0.5))

    def formula() -> Sequence[Tensor]:
        spot, strike, years = inputs
        spread = volatility * years.sqrt()
        d1 = torch.add((spot / strike).log(), years, alpha=drift) / spread
        discounted = strike * (-rate * years).exp()
        call = spot * normal_below(d1) - discounted * normal_below(d1 - spread)
        put = call - spot + discounted
        return tuple(grad((call, put), inputs, seeds))

    return [formula]


def sparse(folder: Path) -> list[Gradients]:
    starts = read(folder / "starts", torch.int32)
    columns = read(folder / "columns", torch.int32)
    values = read(folder / "values").requires_grad_()
    x = read(folder / "x").requires_grad_()
    d_y = read(folder / "d_y")
    rows = torch.repeat_interleave(starts.diff())
    matrix = torch.sparse_csr_tensor(starts, columns, values.detach(), (len(x), len(x)))
    matrix.requires_grad_()

    def formula() -> Sequence[Tensor]:
        # The backward pass of `x[columns]` would sort; that of index_select scatters.
        y = torch.zeros_like(d_y).index_add_(
            0, rows, values * x.index_select(0, columns)
        )
        return tuple(grad(y, (values, x), d_y))

    def operator() -> Sequence[Tensor]:
        y = torch.sparse.mm(matrix, x[:, None])
        d_matrix, d_x = grad(y, (matrix, x), d_y[:, None])
        return d_matrix.values(), d_x

    return [formula, operator]


def layer_norm(folder: Path) -> list[Gradients]:
    epsilon = 1e-5
    weight = read(folder / "weight").requires_grad_()
    bias = read(folder / "bias").requires_grad_()
    x = read(folder / "x").view(-1, len(weight)).requires_grad_()
    d_y = read(folder / "d_y").view_as(x)

    def formula() -> Sequence[Tensor]:
        variance, mean = torch.var_mean(x, dim=1, correction=0, keepdim=True)
        y = torch.addcmul(bias, (x - mean) * (variance + epsilon).rsqrt(), weight)
        return tuple(grad(y, (x, weight, bias), d_y))

    def operator() -> Sequence[Tensor]:
        y = functional.layer_norm(x, weight.shape, weight, bias, epsilon)
        return tuple(grad(y, (x, weight, bias), d_y))

    return [formula, operator]


def turn(work: Gradients) -> float:
    if DEVICE == "cpu":
        clock = time.perf_counter()
        work()
        return time.perf_counter() - clock
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    work()
    start.record()
    for _ in range(BATCH):
        work()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3 / BATCH


def turns(work: Gradients, seconds: float, most: float = math.inf) -> list[float]:
    deadline = time.monotonic() + seconds
    samples = [turn(work)]
    while len(samples) < most and time.monotonic() < deadline:
        samples.append(turn(work))
    return samples


def seconds(work: Gradients) -> float:
    turns(work, WARM_UP_SECONDS)
    return statistics.median(turns(work, TIME_LIMIT_SECONDS, TURNS))


def run(folder: Path, formula: Gradients, *operators: Gradients) -> list[float]:
    gradients = formula()
    for index, gradient in enumerate(gradients):
        (folder / f"gradient-{index}").write_bytes(gradient.cpu().numpy().tobytes())
    times = [seconds(formula)]
    for operator in operators:
        try:
            others = operator()
        except RuntimeError as error:
            print(f"PyTorch's operator for {folder} failed: {error}", file=sys.stderr)
            continue
        for found, expected in zip(others, gradients, strict=True):
            # A convolution may round to TF32.
            if not (found - expected).norm() <= 2e-3 * expected.norm():
                sys.exit(f"PyTorch's operator for {folder} differs from the formula")
        times.append(seconds(operator))
    return times


def main() -> None:
    warnings.filterwarnings("ignore", message="Sparse")
    torch.backends.cudnn.benchmark = True
    workloads = (stencil, nbody, black_scholes, sparse, layer_norm)
    by_name = {workload.__name__: workload for workload in workloads}
    for name in sys.argv[2:]:
        print(*run(Path(name), *by_name[name](Path(name))))


main()
