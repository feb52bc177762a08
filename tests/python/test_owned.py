"""Terrane's buffers and arrays in Python, on the CPU."""

import numpy as np
import probes
import pytest
from numpy.testing import assert_array_equal


@pytest.mark.parametrize("shape", [(), (0, 3), (5,), (2, 3, 4)])
def test_numpy_takes_a_buffer(random, shape):
    x = random(*shape)
    owned = probes.squared(x)
    assert (owned.shape, owned.dtype) == (shape, "float32")
    assert_array_equal(np.from_dlpack(owned), x * x, strict=True)


def test_its_tensors_share_the_memory(random):
    owned = probes.squared(random(4))
    first, second = np.from_dlpack(owned), np.from_dlpack(owned)
    probes.fill_ones(owned)
    second[0] = 5
    assert_array_equal(first, [5, 1, 1, 1])


def test_a_buffer_lives_as_long_as_python_holds_it(random):
    x = random(1000)
    before = probes.bytes_in_use(x)
    owned = probes.squared(x)
    capsule = owned.__dlpack__()
    part = np.from_dlpack(owned)[:3]
    del owned, capsule
    assert probes.bytes_in_use(x) == before + 4000
    assert_array_equal(part, x[:3] ** 2)
    del part
    assert probes.bytes_in_use(x) == before


def test_numpy_takes_an_array(random):
    x = random(3, 5)
    assert_array_equal(np.from_dlpack(probes.formula(x)), (x * 2 + 1).T)


def test_a_shape_must_fit_its_buffer():
    assert probes.full(6, [2, 3], 7).shape == (2, 3)
    for shape in ([4], [2**63, 2, 3]):
        with pytest.raises(ValueError, match="6 elements cannot have the shape"):
            probes.full(6, shape, 7)


def test_a_spoiled_buffer_is_not_exported(random):
    with pytest.raises(probes.KernelFault, match="out of bounds"):
        np.from_dlpack(probes.spoiled(random(2)))


def test_what_needs_a_copy_is_refused(random):
    owned = probes.squared(random(2))
    for request in ({"copy": True}, {"dl_device": (2, 0)}):
        with pytest.raises(BufferError):
            owned.__dlpack__(**request)
    with pytest.raises(TypeError, match="from_dlpack"):
        np.asarray(owned)
