"""The manual's tutorial is the example."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FILES = [
    "Cargo.toml",
    "pyproject.toml",
    "src/lib.rs",
    "python/swiglu/__init__.py",
    "python/swiglu/ops.py",
]


@pytest.mark.parametrize("file", FILES)
def test_the_manual_shows_the_examples_file(file):
    page = (ROOT / "docs/python.md").read_text()
    shown = re.search(rf"`{file}` .*\n\n```\w+\n([^\0]*?)```", page)[1]
    source = (ROOT / "examples/python" / file).read_text()
    only_in_example = r"//!|.*bundle(;|::)|(publish|test|bench) = false|$"
    assert [
        line for line in shown.replace("TERRANE", "../..").splitlines() if line
    ] == [line for line in source.splitlines() if not re.match(only_in_example, line)]
