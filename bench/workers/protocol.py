"""What the Python workers share of the protocol in compare/worker.py."""

import json
import time
from collections.abc import Callable


def take_turn(calls: Callable[[], object], batch: int, seconds: float = 0, fewest: int = 1) -> list[float]:
    """`calls` makes `batch` calls. A sample is their mean time."""
    samples: list[float] = []
    end = time.perf_counter() + seconds
    while len(samples) < fewest or time.perf_counter() < end:
        start = time.perf_counter()
        calls()
        samples.append((time.perf_counter() - start) / batch)
    return samples


def reply(**answer: object) -> None:
    print(json.dumps(answer), flush=True)
