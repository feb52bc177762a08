import shutil
from pathlib import Path

import pytest
import swiglu


@pytest.fixture
def bundled_package(tmp_path):
    """A copy of the package that has a bundle in place of LLVM."""
    package = tmp_path / "swiglu"
    without_llvm = shutil.ignore_patterns("libLLVM*")
    shutil.copytree(Path(swiglu.__file__).parent, package, ignore=without_llvm)
    swiglu._kernels.write_bundle(package)
    return package
