import os
import subprocess
import sys

import pytest

torch = pytest.importorskip("torch")
swiglu = pytest.importorskip("swiglu.ops").swiglu

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
on_each_device = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=needs_gpu)]
)


def reference(gate, up):
    return torch.nn.functional.silu(gate) * up


def inputs(device, rows=33):
    return [torch.randn(rows, 99, device=device, requires_grad=True) for _ in range(2)]


def step(function, gate, up):
    """A value and its gradients."""
    out = function(gate, up)
    return out, torch.autograd.grad(out.sin().sum(), (gate, up))


@on_each_device
def test_opcheck(device):
    gate, up = inputs(device)
    torch.library.opcheck(swiglu, (gate, up))
    torch.library.opcheck(swiglu, (gate.detach().T, up.detach().T))


@on_each_device
def test_gradients(device):
    arguments = inputs(device)
    torch.testing.assert_close(step(swiglu, *arguments), step(reference, *arguments))


@needs_gpu
@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_under_torch_compile(mode):
    torch.compiler.reset()
    compiled = torch.compile(
        lambda a, b: swiglu(a * 2, b) + 1, fullgraph=True, mode=mode
    )
    for rows in (33, 33, 33, 33, 50):
        arguments = inputs("cuda", rows)
        expected = step(lambda a, b: reference(a * 2, b) + 1, *arguments)
        found = step(compiled, *arguments)
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
        del found


@needs_gpu
def test_in_a_cuda_graph():
    arguments = inputs("cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = step(swiglu, *arguments)
    for _ in range(3):
        copies = [x.detach().normal_().clone().requires_grad_() for x in arguments]
        graph.replay()
        torch.testing.assert_close(found, step(reference, *copies))


@needs_gpu
def test_on_a_side_stream_with_work_in_flight():
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(2):
            torch.cuda._sleep(400_000_000)
            arguments = inputs("cuda")
            found = step(swiglu, *arguments)
            was_busy = not torch.cuda.current_stream().query()
            torch.testing.assert_close(found, step(reference, *arguments))
    assert was_busy


@needs_gpu
def test_a_bundle_serves_with_no_llvm(bundled_package):
    program = """
import torch
from swiglu.ops import swiglu
for start in (0, 1):
    gate = torch.randn(1000, device="cuda", requires_grad=True)[start:]
    outs = swiglu(gate, gate), torch.nn.functional.silu(gate) * gate
    torch.testing.assert_close(*[(y, torch.autograd.grad(y.sum(), gate)) for y in outs])
"""
    settings = os.environ | {"TERRANE_LLVM": "absent"}
    command = [sys.executable, "-c", program]
    subprocess.run(command, cwd=bundled_package.parent, env=settings, check=True)
