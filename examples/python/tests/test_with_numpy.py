import subprocess
import sys

import numpy as np
import pytest
import swiglu
from numpy.testing import assert_allclose


def reference(gate, up):
    return gate / (1 + np.exp(-gate)) * up


@pytest.mark.parametrize("device", ["cpu", "checker"])
def test_values_and_gradients(device, monkeypatch):
    monkeypatch.setenv("TERRANE_DEVICE", device)
    gate, up, d_out = np.random.default_rng(0).standard_normal((3, 7, 99), np.float32)
    out, d_gate, d_up = np.full((3, 7, 99), np.nan, np.float32)
    swiglu.forward(gate, up, out)
    swiglu.backward(d_out, gate, up, d_gate, d_up)

    exact, step = gate.astype(np.float64), 1e-6
    slope = (reference(exact + step, up) - reference(exact - step, up)) / (2 * step)
    assert_allclose(out, reference(exact, up), atol=1e-5)
    assert_allclose(d_gate, d_out * slope, atol=1e-5)
    assert_allclose(d_up, reference(exact, d_out), atol=1e-5)


def test_one_tensor_as_both_inputs_has_two_gradients():
    x, d_out = np.random.default_rng(0).standard_normal((2, 99), np.float32)
    found, expected = np.full((2, 2, 99), np.nan, np.float32)
    swiglu.backward(d_out, x, x, *found)
    swiglu.backward(d_out, x, x.copy(), *expected)
    assert_allclose(found, expected, equal_nan=False)


def test_empty_tensors():
    swiglu.forward(*np.zeros((3, 0), np.float32))
    swiglu.backward(*np.zeros((5, 0), np.float32))


def test_mistakes_name_the_argument():
    x = np.zeros(4, np.float32)
    with pytest.raises(TypeError, match="'up' must hold float32, not float64"):
        swiglu.forward(x, np.zeros(4), x.copy())
    with pytest.raises(ValueError, match="'out' is written, but overlaps 'gate'"):
        swiglu.forward(x, x.copy(), x)


def test_the_packages_bundle_is_read(bundled_package):
    command = [sys.executable, "-c", "import swiglu"]
    subprocess.run(command, cwd=bundled_package.parent, check=True)

    (bundled_package / "kernels.bundle").write_bytes(b"damaged")
    child = subprocess.run(
        command, cwd=bundled_package.parent, capture_output=True, check=False
    )
    assert child.returncode == 1 and b"bundle" in child.stderr
