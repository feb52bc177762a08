"""PyTorch's streams on a GPU: order, faults and memory."""

import gc
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import probes
import pytest

N = 1 << 20


def stall(torch):
    """Keeps the current stream busy for about a tenth of a second."""
    torch.cuda._sleep(200_000_000)


@pytest.fixture(params=["default", "side"])
def stream(request, cuda):
    stream = (
        cuda.cuda.Stream() if request.param == "side" else cuda.cuda.default_stream()
    )
    with cuda.cuda.stream(stream):
        yield stream


@pytest.mark.parametrize("saxpy", [probes.saxpy, probes.saxpy_aside])
def test_a_call_runs_in_order_and_does_not_wait(cuda, stream, saxpy):
    x, y = cuda.zeros(N, device="cuda"), cuda.zeros(N, device="cuda")
    for attempt in range(2):
        stall(cuda)
        x.fill_(attempt + 1)
        y.fill_(1)
        saxpy(2, x, y)
        was_busy = not stream.query()
        assert (y == 2 * attempt + 3).all()
    assert was_busy


def test_a_busy_stream_holds_up_no_other(cuda):
    busy, free = cuda.cuda.Stream(), cuda.cuda.Stream()
    x, y, z = cuda.ones(3, 8, device="cuda")
    cuda.cuda.synchronize()
    for _ in range(2):
        with cuda.cuda.stream(busy):
            stall(cuda)
            probes.saxpy(1, x, y)
        with cuda.cuda.stream(free):
            probes.saxpy(1, x, z)
            probes.total(z)
        was_busy = not busy.query()
    assert was_busy


def test_threads_share_streams(cuda):
    streams = [cuda.cuda.Stream(), cuda.cuda.default_stream()]

    def work(number):
        with cuda.cuda.stream(streams[number % 2]):
            x, y = cuda.ones(999, device="cuda"), cuda.zeros(999, device="cuda")
            for _ in range(300):
                probes.saxpy(1, cuda.from_dlpack(probes.squared(x)), y)
            return probes.total(y)

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(6))) == [999 * 300] * 6


def test_the_devices_must_agree(cuda):
    with pytest.raises(ValueError, match="'y' is on the CPU, but 'x' is on cuda:0"):
        probes.saxpy(1, cuda.ones(2, device="cuda"), cuda.ones(2))


@pytest.mark.parametrize("point", ["next call", "synchronize"])
def test_a_fault_is_raised_once_and_the_context_lives(cuda, stream, point):
    x, out = cuda.ones(3, device="cuda"), cuda.zeros(3, device="cuda")
    probes.gather(x, cuda.tensor([7], device="cuda"), cuda.zeros(1, device="cuda"))
    with pytest.raises(probes.KernelFault, match="the index is 7") as raised:
        if point == "synchronize":
            probes.synchronize()
        stream.synchronize()
        with cuda.cuda.stream(cuda.cuda.Stream()):
            probes.saxpy(1, x, out)
    assert raised.value.line == probes.GATHER_LINE
    probes.saxpy(2, x, out)
    assert (out + 1).tolist() == [3, 3, 3]


def test_a_fault_that_nobody_collects_is_printed(cuda, python):
    child = python(
        """
import torch, probes
x = torch.ones(3, device="cuda")
probes.gather(x, torch.tensor([7], device="cuda"), torch.zeros(1, device="cuda"))
"""
    )
    assert "nobody collected" in child.stderr and "index is 7" in child.stderr


def test_a_panic_leaves_the_stream_usable(cuda, stream):
    out = cuda.zeros(2, device="cuda")
    with pytest.raises(BaseException, match="on purpose"):
        probes.fill_and_panic(out)
    assert probes.total(out) == 2


def test_a_buffer_is_ready_on_the_stream_that_takes_it(cuda, stream):
    x = cuda.zeros(N, device="cuda")
    probes.squared(x)
    stall(cuda)
    owned = probes.squared(x.fill_(3))
    with cuda.cuda.stream(cuda.cuda.Stream()):
        result = cuda.from_dlpack(owned)
        assert not stream.query()
        assert (result == 9).all()


def test_a_buffer_is_an_argument_in_order_with_no_wait(cuda, stream):
    x, y = cuda.full((N,), 3.0, device="cuda"), cuda.zeros(N, device="cuda")
    probes.saxpy(0, x, y)
    owned = probes.squared(x)
    stall(cuda)
    probes.saxpy(1, owned, y)
    with cuda.cuda.stream(cuda.cuda.Stream()):
        probes.fill_ones(owned)
    assert not stream.query()
    assert (y == 9).all()
    tensor = cuda.from_dlpack(owned)
    stall(cuda)
    tensor.mul_(2)
    assert probes.total(owned) == 2 * N


def test_an_unknown_library_is_waited_for(cuda, stream):
    class Unknown:
        def __init__(self, tensor):
            self.__dlpack__ = tensor.__dlpack__
            self.__dlpack_device__ = tensor.__dlpack_device__

    x, y = cuda.ones(2, N, device="cuda")
    stall(cuda)
    probes.saxpy(1, Unknown(x), y)
    assert stream.query() and (y == 2).all()


@pytest.mark.parametrize("shape", [(0, 3), (3, 5)])
def test_pytorch_takes_an_array(cuda, stream, shape):
    x = cuda.randn(shape, device="cuda")
    assert cuda.equal(cuda.from_dlpack(probes.formula(x)), (x * 2 + 1).T)


def test_a_spoiled_buffer_of_another_opening_is_not_exported(cuda):
    with pytest.raises(probes.KernelFault, match="out of bounds"):
        cuda.from_dlpack(probes.spoiled(cuda.ones(2, device="cuda")))


def test_a_dropped_buffer_outlives_the_work_that_reads_it(cuda, stream):
    x, other = cuda.full((N,), 3.0, device="cuda"), cuda.zeros(N, device="cuda")
    owned = probes.squared(x)
    reader = cuda.cuda.Stream()
    with cuda.cuda.stream(reader):
        tensor = cuda.from_dlpack(owned)
        stall(cuda)
        copy = tensor.clone()
    del owned, tensor
    for _ in range(8):
        probes.squared(other)
    reader.synchronize()
    assert (copy == 9).all()


def test_buffers_of_a_stream_that_never_returns_are_freed(cuda):
    x = cuda.ones(80 << 20, device="cuda")
    before = probes.bytes_in_use(x)
    owned = probes.squared(x)
    with cuda.cuda.stream(cuda.cuda.Stream()):
        cuda.from_dlpack(owned)
    del owned
    uses = [probes.bytes_in_use(x) for _ in range(20)]
    assert (uses[0], uses[-1]) == (before + 4 * len(x), before)
    free = cuda.cuda.mem_get_info()[0]
    probes.empty_cache()
    assert cuda.cuda.mem_get_info()[0] >= free + 4 * len(x)


@pytest.mark.parametrize("exports", [False, True])
def test_100_000_calls_leak_nothing(cuda, exports):
    x, y = cuda.ones(256, device="cuda"), cuda.zeros(256, device="cuda")

    def usage_after(calls):
        for _ in range(calls):
            probes.saxpy(1, cuda.from_dlpack(probes.squared(x)) if exports else x, y)
        cuda.cuda.synchronize()
        gc.collect()
        resident = 4096 * int(Path("/proc/self/statm").read_text().split()[1])
        taken = -cuda.cuda.mem_get_info()[0]
        exact = probes.bytes_in_use(x), cuda.cuda.memory_allocated(), sys.getrefcount(x)
        return resident, taken, exact

    before = usage_after(50_000)
    after = usage_after(100_000)
    print(f"grew by {after[0] - before[0]} and {after[1] - before[1]} bytes")
    assert after[0] - before[0] < 800_000, "under 8 bytes a call on the host"
    assert after[1] <= before[1] and after[2] == before[2]
    assert (y == 150_000).all()
