"""A crate that depends on this checkout, for timing cargo."""

import os
import resource
import shutil
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent


class Seconds(NamedTuple):
    wall: float
    cpu: float


def create(folder: Path) -> None:
    (folder / "src").mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / "Cargo.lock", folder)
    (folder / "Cargo.toml").write_text(
        "[workspace]\n[package]\nname = 'kernels'\nedition = '2024'\n"
        f"[dependencies]\nterrane.path = '{ROOT / 'dsl-runtime'}'\n"
    )


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cargo(folder: Path, arguments: list[str], settings: dict[str, str]) -> Seconds:
    wall, cpu = time.monotonic(), cpu_of_children()
    command = ["cargo", "--quiet", "--offline", *arguments]
    subprocess.run(command, cwd=folder, env=os.environ | settings, check=True)
    return Seconds(time.monotonic() - wall, cpu_of_children() - cpu)
