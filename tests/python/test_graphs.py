"""Calls while PyTorch captures a CUDA graph."""

import gc
import time

import probes
import pytest


def capture(torch, work, stream=None):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        result = work()
    return graph, result


def test_a_graph_replays_calls_between_pytorchs_own(cuda):
    x, y = cuda.ones(1000, device="cuda"), cuda.zeros(1000, device="cuda")
    stream = cuda.cuda.Stream()
    cuda.cuda.synchronize()

    def work():
        for _ in range(100):
            probes.saxpy(1, x * 2, y)
            y.add_(1)

    with cuda.cuda.stream(stream):
        work()
    graph, _ = capture(cuda, work, stream)
    assert (y == 300).all()
    x.fill_(2)
    for _ in range(3):
        graph.replay()
    assert (y == 1800).all()


@pytest.mark.parametrize("first", ["pass", "probes.full(1, [1], 1)"])
def test_the_very_first_call_can_be_captured(cuda, python, first):
    child = python(
        f"""
import torch, probes
x, y = torch.ones(2, 8, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    {first}
    probes.saxpy(2, x, y)
graph.replay()
assert y.tolist() == [3] * 8
"""
    )
    assert (child.returncode, child.stderr) == (0, "")


def test_the_librarys_functions_can_be_captured(cuda):
    x, total = cuda.empty(300_000, device="cuda"), cuda.empty(1, device="cuda")
    a, b, c = cuda.empty(3, 512, 512, device="cuda", dtype=cuda.bfloat16)

    def work():
        probes.sum_of_squares(x, total)
        probes.sort(x)
        probes.matmul(a, b, c)
        return cuda.from_dlpack(probes.squared(x)) + 1

    graph, result = capture(cuda, work)
    for _ in range(3):
        expected = x.normal_().sort().values
        product = a.normal_().float() @ b.normal_().float()
        graph.replay()
        assert cuda.equal(x, expected) and cuda.equal(result, x * x + 1)
        cuda.testing.assert_close(total[0], (x * x).sum())
        cuda.testing.assert_close(c, product.bfloat16(), atol=1e-2, rtol=1e-2)


def test_new_buffers_start_afresh_in_each_replay(cuda):
    x, y = cuda.zeros(2, 9, device="cuda")

    def work():
        with pytest.raises(ValueError, match="each replay would start"):
            probes.add_one(x, y, True)
        probes.add_one(x, y, False)
        return probes.squared(probes.squared(y)), cuda.from_dlpack(
            probes.full(1, [1], 5)
        ).add_(1)

    graph, (owned, six) = capture(cuda, work)
    with cuda.cuda.stream(cuda.cuda.Stream()):
        for value in (1, 2, 3):
            x.fill_(value)
            graph.replay()
            assert (probes.total(owned), six.item()) == (9 * (value + 1) ** 4, 6)


def test_a_graph_frees_its_buffers_when_it_goes(cuda):
    x, total = cuda.ones(1 << 20, device="cuda"), cuda.empty(1, device="cuda")

    def settled_use():
        gc.collect()
        for _ in range(10):
            time.sleep(0.02)
            probes.synchronize()
        return probes.bytes_in_use(x)

    before = settled_use()
    graph, _ = capture(cuda, lambda: probes.sum_of_squares(x, total))
    assert settled_use() >= before + 4 * len(x)
    graph.replay()
    del graph
    assert settled_use() == before
    assert total.item() == len(x)


def test_buffers_can_go_during_a_capture(cuda):
    x, y = cuda.ones(2, 1 << 16, device="cuda")
    stream = cuda.cuda.Stream()
    cuda.cuda.synchronize()
    with cuda.cuda.stream(stream):
        held = [probes.squared(x), cuda.from_dlpack(probes.squared(x))]
        kept = probes.squared(x)

    def work():
        held.clear()
        probes.saxpy(1, cuda.from_dlpack(kept), y)

    graph, _ = capture(cuda, work, stream)
    graph.replay()
    assert (y == 2).all()


@pytest.mark.parametrize("point", ["next call", "synchronize", "after the graph"])
def test_the_faults_of_many_replays_are_raised(cuda, point):
    x, out = cuda.ones(3, device="cuda"), cuda.zeros(1, device="cuda")
    first, second = cuda.tensor([[7], [8]], device="cuda")
    graph, _ = capture(cuda, lambda: probes.gather(x, first, out, second))
    for _ in range(2):
        for _ in range(3000):
            graph.replay()
        with pytest.raises(probes.KernelFault) as raised:
            if point == "synchronize":
                probes.synchronize()
            cuda.cuda.synchronize()
            if point == "after the graph":
                graph, _ = capture(cuda, lambda: probes.gather(x, first, out, second))
                time.sleep(0.1)
            probes.total(x)
        assert raised.value.line == probes.GATHER_LINE
        assert "index is 7" in str(raised.value) and "index is 8" in str(raised.value)
    first.fill_(1)
    second.fill_(2)
    graph.replay()
    probes.synchronize()
    assert out.item() == 1


def test_a_replays_fault_is_printed_at_exit(cuda, python):
    child = python(
        """
import torch, probes
x, out = torch.ones(2, 1, device="cuda")
index = torch.tensor([7], device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    probes.gather(x, index, out)
graph.replay()
"""
    )
    assert "nobody collected" in child.stderr and "index is 7" in child.stderr


def test_what_cannot_be_captured_is_refused_and_the_capture_goes_on(cuda):
    x, y, z = cuda.ones(3, 4, device="cuda")

    def work():
        with pytest.raises(ValueError, match="recorded into a graph"):
            probes.total(x)
        with pytest.raises(RuntimeError, match="`print_first` prints"):
            probes.print_first(x)
        with pytest.raises(ValueError, match="used on another stream"):
            probes.saxpy_aside(1, x, z)
        probes.saxpy(1, x, y)

    graph, _ = capture(cuda, work)
    graph.replay()
    assert y.tolist() == [2] * 4
