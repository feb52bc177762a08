"""Runs the kernel that the `export` example wrote to the current folder."""

import json
from pathlib import Path

import cupy


def main() -> None:
    layout = json.loads(Path("blend.json").read_text())
    assert layout["parameters"][2:] == [
        "Value",
        "Slice",
        "Length",
        "SliceMut",
        "Length",
    ]
    blend = cupy.RawModule(path="blend.ptx").get_function(layout["entry"])

    def faults(x: cupy.ndarray, y: cupy.ndarray) -> bool:
        reports = cupy.zeros(layout["report_bytes"] // 8, cupy.uint64)
        own = (cupy.float32(2), x, cupy.uint64(x.size), y, cupy.uint64(y.size))
        blend(((y.size + 255) // 256,), (256,), (reports, cupy.uint64(1), *own))
        return bool(reports[1])

    x = cupy.sin(cupy.arange(100_002, dtype=cupy.float32))
    y = cupy.zeros(100_000, cupy.float32)
    assert not faults(x, y)
    assert cupy.allclose(y, 2 * (0.25 * x[:-2] + 0.5 * x[1:-1] + 0.25 * x[2:]))
    assert faults(x[:-1], y)
    print("the result is right, and a short input faults")


if __name__ == "__main__":
    main()
