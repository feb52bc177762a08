"""Times a peer as `time` in main.rs does."""

import statistics
import time
from collections.abc import Callable

TURNS = 7


def seconds(work: Callable[[], object], batch: int, wait: Callable[[], None]) -> float:
    def turn() -> float:
        start = time.perf_counter()
        for _ in range(batch):
            work()
        wait()
        return (time.perf_counter() - start) / batch

    turn()
    return statistics.median(turn() for _ in range(TURNS))
