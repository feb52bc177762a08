import os
import subprocess
import sys

import numpy as np
import probes
import pytest

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture(autouse=True)
def no_fault_is_left():
    yield
    probes.synchronize()


@pytest.fixture
def random():
    """Makes seeded `float32` arrays."""
    generator = np.random.default_rng(0)
    return lambda *shape: generator.standard_normal(shape, dtype=np.float32)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cuda(torch):
    """PyTorch, with a GPU."""
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    torch.manual_seed(0)
    return torch


@pytest.fixture
def python():
    """Runs a program in a new interpreter."""

    def run(program, **settings):
        return subprocess.run(
            [sys.executable, "-c", program],
            env=os.environ | settings,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )

    return run
