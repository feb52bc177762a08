"""The libraries that lack DLPack's C interface."""

import numpy as np
import probes
import pytest
from numpy.testing import assert_array_equal

N = 1 << 20


@pytest.fixture
def cupy():
    cupy = pytest.importorskip("cupy")
    if not cupy.cuda.is_available():
        pytest.skip("needs a GPU")
    return cupy


@pytest.fixture
def stall(cupy):
    """Keeps CuPy's current stream busy for about a tenth of a second."""
    source = """extern "C" __global__ void stall() {
        for (long long start = clock64(); clock64() - start < 200000000;);
    }"""
    kernel = cupy.RawKernel(source, "stall")
    return lambda: kernel((1,), (1,), ())


@pytest.fixture
def jnp():
    return pytest.importorskip("jax.numpy")


@pytest.mark.parametrize("kind", ["null", "ptds", "own"])
def test_cupy_in_order_with_no_wait(cupy, stall, kind):
    streams = cupy.cuda.Stream
    stream = streams(non_blocking=True) if kind == "own" else getattr(streams, kind)
    with stream:
        x, y = cupy.zeros((2, N), np.float32)
        for attempt in range(2):
            stall()
            x.fill(attempt + 1)
            y.fill(1)
            probes.saxpy(2, x, y)
            result = cupy.from_dlpack(probes.squared(y))
            was_busy = not stream.done
            assert (result == (2 * attempt + 3) ** 2).all()
    assert was_busy


def test_cupys_streams_may_be_destroyed(cupy):
    x = cupy.full(1000, 2, np.float32)
    cupy.cuda.Device().synchronize()
    results = []
    for _ in range(200):
        with cupy.cuda.Stream(non_blocking=True):
            results.append(probes.squared(x))
            cupy.from_dlpack(probes.squared(x))
    assert all((cupy.from_dlpack(result) == 4).all() for result in results)


def test_cupy_captures_a_call(cupy):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x, y = cupy.ones((2, 8), np.float32)
        stream.begin_capture()
        probes.saxpy(2, x, y)
        graph = stream.end_capture()
        graph.launch()
        graph.launch()
        assert y.tolist() == [5] * 8


def test_cupys_managed_memory(cupy):
    x = cupy.ndarray(8, np.float32, cupy.cuda.malloc_managed(32))
    probes.fill_ones(x)
    assert x.tolist() == [1] * 8


def test_two_libraries_must_be_on_one_stream(cupy, cuda):
    x, y = cupy.ones(4, np.float32), cuda.zeros(4, device="cuda")
    probes.saxpy(2, x, y)
    assert y.tolist() == [2] * 4
    with cupy.cuda.Stream(), pytest.raises(ValueError, match="'y' .* not that of 'x'"):
        probes.saxpy(2, x, y)


def test_jax_in_and_out(jnp, random):
    x = random(5, 7)
    result = jnp.from_dlpack(probes.squared(jnp.asarray(x) + 1))
    assert result.devices() == jnp.ones(1).devices()
    assert_array_equal(result - 1, (x + 1) ** 2 - 1)


def test_jax_is_never_written(jnp):
    with pytest.raises(ValueError, match="'first' is written, but JAX's arrays are"):
        probes.fill_ones(jnp.zeros(3))


def test_jax_does_not_reuse_memory_that_a_kernel_has_yet_to_read(jnp, cupy, stall):
    ones = jnp.ones(N)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        y = cupy.zeros(N, np.float32)
        for _ in range(2):
            stall()
            probes.saxpy(1, ones * 2, y)
            for _ in range(4):
                (ones * 100).block_until_ready()
            was_busy = not stream.done
        assert (y == 4).all() and was_busy


def test_jax_can_donate_after_synchronize(jnp):
    x = jnp.ones(9) + 1
    probes.squared(x)
    probes.synchronize()
    assert pytest.importorskip("jax").jit(lambda x: x + 1, donate_argnums=0)(x)[0] == 3


def test_a_capture_takes_buffers_and_refuses_jax(jnp, cupy):
    array = jnp.ones(8).block_until_ready()
    with cupy.cuda.Stream() as stream:
        x, y = cupy.full((2, 8), 2, np.float32)
        owned = probes.squared(x)
        stream.begin_capture()
        with pytest.raises(
            ValueError, match="'x' is of a library that cannot take part"
        ):
            probes.copy(array, y)
        probes.copy(owned, y)
        stream.end_capture().launch()
        assert y.tolist() == [4] * 8


def test_a_subclass_of_cupys_array_is_cupys(cupy, stall):
    class Subclass(cupy.ndarray):
        pass

    with cupy.cuda.Stream(non_blocking=True) as stream:
        for _ in range(2):
            x = cupy.full(N, 3, np.float32).view(Subclass)
            stall()
            owned = probes.squared(x)
            x.fill(0)
            was_busy = not stream.done
            assert (cupy.from_dlpack(owned) == 9).all()
    assert was_busy
