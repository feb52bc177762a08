"""What a function accepts and refuses, on the CPU."""

import itertools
import sys
import threading

import numpy as np
import probes
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal

DTYPES = [
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *("bool", "float16", "float32", "float64", "complex64", "complex128"),
]


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,), (5, 1, 7), (100_003,)])
def test_a_kernel_writes_in_place(random, shape):
    x, y = random(*shape), random(*shape)
    expected = y + 2 * x
    probes.saxpy(2, x, y)
    assert_array_equal(y, expected)


def test_a_part_of_an_array_leaves_the_rest(random):
    x, y = random(5), np.zeros(9, np.float32)
    probes.saxpy(1, x, y[1:6])
    assert_array_equal(y, [0, *x, 0, 0, 0])


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_element_type(dtype):
    x, out = np.arange(7).astype(dtype), np.zeros(7, dtype)
    probes.copy(x, out)
    assert_array_equal(out, x)


def test_a_wrong_element_type_is_named(random):
    with pytest.raises(TypeError, match="argument 'y' must hold float32, not float64"):
        probes.saxpy(1, random(3), np.zeros(3))
    with pytest.raises(BufferError, match="argument 'x' cannot be shared"):
        probes.saxpy(1, random(3).astype(">f4"), random(3))


@pytest.mark.parametrize("thing", [[1.0], None, 3, "text"])
def test_what_is_no_tensor_is_named(random, thing):
    with pytest.raises(TypeError, match="argument 'x' must be a tensor"):
        probes.saxpy(1, thing, random(1))


@pytest.mark.parametrize(
    ("device", "message"),
    [((2, 0), "'y' is on cuda:0, but 'x' is on the CPU"), ((10, 0), "'y' .* type 10")],
)
def test_a_wrong_device_is_named(random, device, message):
    class Elsewhere:
        def __dlpack_device__(self):
            return device

    with pytest.raises(ValueError, match=message):
        probes.saxpy(1, random(3), Elsewhere())


def test_a_wrong_shape_is_named(random):
    with pytest.raises(
        ValueError, match=r"'x' must have the shape \(4,\), but .*\(3,\)"
    ):
        probes.saxpy(1, random(3), random(4))
    with pytest.raises(ValueError, match="'y' must have 2 axes"):
        probes.add_matrix(random(3), random(3))


def test_a_layout_that_was_not_accepted_is_named(random):
    x = random(3, 3)
    for view in (x.T, random(3, 6)[:, ::2], x[::-1], np.broadcast_to(x[0], (3, 3))):
        with pytest.raises(ValueError, match="argument 'x' is not contiguous"):
            probes.saxpy(1, view, random(3, 3))
    with pytest.raises(ValueError, match="argument 'x' has a negative stride"):
        probes.describe(x[::-1])
    with pytest.raises(ValueError, match="argument 'x' is not aligned"):
        probes.describe(np.zeros(13, np.uint8)[1:].view(np.float32))


def test_an_axis_of_one_element_may_have_any_stride(random):
    x, y = random(1, 4), np.zeros((1, 4), np.float32)
    probes.saxpy(1, x[::-1], y)
    assert_array_equal(y, x)


def test_shapes_and_strides_arrive(random):
    assert probes.describe(random(4, 6)[1:, ::2].T) == ([3, 3], [2, 6], 17)
    assert probes.describe(np.broadcast_to(random(3), (5, 3))) == ([5, 3], [0, 1], 3)


def test_strided_matrices_agree_with_numpy(random):
    """A written matrix is refused or right, and is refused if it repeats an element."""
    accepted = 0
    for shape, strides in itertools.product(
        itertools.product((1, 2, 3), repeat=2), itertools.product(range(5), repeat=2)
    ):
        x = as_strided(random(20), shape, [4 * stride for stride in reversed(strides)])
        memory = random(20)
        expected = memory.copy()
        y = as_strided(memory, shape, [4 * stride for stride in strides])
        offsets = np.tensordot(strides, np.indices(shape), 1)
        try:
            probes.add_matrix(x, y)
        except ValueError as error:
            assert "'y' is written, but its elements may overlap" in str(error)
        else:
            assert np.unique(offsets).size == offsets.size
            expected[offsets] += x
            accepted += 1
        assert_array_equal(memory, expected)
    assert accepted > 120


def test_a_read_only_array_is_read_but_not_written(random):
    x, y = random(3), np.zeros(3, np.float32)
    x.flags.writeable = False
    probes.saxpy(1, x, y)
    with pytest.raises(ValueError, match="'y' is written, but it is read-only"):
        probes.saxpy(1, y, x)
    assert_array_equal(x, y)


def test_a_written_argument_overlaps_no_other(random):
    x = random(8)
    before = x.copy()
    with pytest.raises(ValueError, match="'y' is written, but overlaps 'x'"):
        probes.saxpy(1, x[:4], x[3:7])
    with pytest.raises(ValueError, match="'second' is written, but overlaps 'first'"):
        probes.fill_ones(x, x[7:])
    with pytest.raises(ValueError, match="'out' is written, but overlaps 'more'"):
        probes.gather(random(1), np.zeros(4, np.int64), x[:4], x.view(np.int64))
    assert_array_equal(x, before)


def test_neighbours_and_readers_do_not_overlap(random):
    x = np.zeros(8, np.float32)
    probes.fill_ones(x[:4], x[4:])
    probes.fill_ones(x, x[4:4])
    indices, out = np.array([0, 1]), random(2)
    probes.gather(x, indices, out, indices)
    assert_array_equal(out, [1, 1])


def test_an_optional_tensor_may_be_absent(random):
    x = random(2)
    probes.fill_ones(x)
    assert_array_equal(x, [1, 1])


def test_another_stream_ends_before_the_call_does(random):
    x, y = random(100_000), np.zeros(100_000, np.float32)
    probes.saxpy_aside(1, x, y)
    assert_array_equal(y, x)


def test_the_gil_is_released():
    done = threading.Event()

    def keep_signalling():
        while not done.wait(0.001):
            probes.signal()

    thread = threading.Thread(target=keep_signalling)
    thread.start()
    was_signalled = probes.wait_for_signal()
    done.set()
    thread.join()
    assert was_signalled


def test_calls_keep_no_references(random):
    x, y = random(3), random(3)
    before = [sys.getrefcount(x), sys.getrefcount(y)]
    for _ in range(100):
        probes.saxpy(1, x, y)
        with pytest.raises(ValueError):
            probes.saxpy(1, y, y)
    assert [sys.getrefcount(x), sys.getrefcount(y)] == before


def test_a_forked_child_can_call(python):
    child = python(
        """
import multiprocessing, numpy as np, probes
def work(n):
    y = np.zeros(n, np.float32)
    probes.saxpy(2, np.ones(n, np.float32), y)
    return probes.total(y)
work(100_000)
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map(work, [100_000, 7]) == [200_000, 14]
"""
    )
    assert child.returncode == 0, child.stderr


def test_pytorch_on_the_cpu(torch):
    for dtype in (torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2):
        x, out = torch.arange(4.0).to(dtype), torch.zeros(4).to(dtype)
        probes.copy(x, out)
        assert out.float().tolist() == [0, 1, 2, 3]


def test_pytorchs_lazy_views_are_refused(torch):
    z = torch.randn(1, dtype=torch.complex64)
    with pytest.raises(ValueError, match="'x' is a negated view"):
        probes.total(z.conj().imag)
    with pytest.raises(ValueError, match="'x' is a conjugated view"):
        probes.copy(z.conj(), torch.empty_like(z))
    for x in (torch.ones(3, device="meta"), torch.ones(3).to_sparse()):
        with pytest.raises((BufferError, ValueError), match="argument 'x'"):
            probes.total(x)


def test_autograd_hears_of_a_write(torch):
    weight, x = torch.ones(3, requires_grad=True), torch.zeros(3)
    y = weight * x
    with pytest.raises(ValueError, match="'first' is written, but requires a gradient"):
        probes.fill_ones(y)
    probes.fill_ones(x[1:])
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()
    with torch.no_grad():
        probes.saxpy(1, x, weight)
    with torch.inference_mode():
        probes.saxpy(1, weight, torch.zeros(3))
    assert weight.tolist() == [1, 2, 2]


def test_a_view_of_no_storage_is_refused(torch):
    freed = torch.ones(100)
    views = [freed[:4], freed[4:], torch._efficientzerotensor(100)[4:]]
    freed.untyped_storage().resize_(0)
    with torch._subclasses.FakeTensorMode():
        views.append(torch.ones(100)[4:])
    for view in views:
        with pytest.raises((ValueError, BufferError), match="argument 'x'"):
            probes.total(view)
    with pytest.raises((ValueError, BufferError), match="argument 'x'"):
        torch.func.functionalize(lambda x: probes.total(x[2:]))(torch.ones(9))
