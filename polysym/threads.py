"""Sharing a pass over the rows among the cores.

BLAS threads only its own calls, and poorly on a few long columns. So for the length of a pass it
is held to one thread, and its threads' share of the machine goes to whole pieces of rows. A limit
set for BLAS, as by `OMP_NUM_THREADS` or joblib, therefore limits this too.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

S = TypeVar("S")
T = TypeVar("T")

_MOST_THREADS = 8  # beyond this they queue for Python's lock
MIDDLING = range(100, 500)  # columns that wake BLAS's threads, yet are too few to keep them busy
_borrowing = threading.Lock()
_worker = threading.local()


def in_threads(compute: Callable[[S], T], items: Sequence[S]) -> Generator[T, None, None]:
    """Yield each item's result in order, keeping only a few in hand."""
    if len(items) < 2:
        yield from map(compute, items)
        return
    float_errors: Any = np.geterr()  # each thread has its own
    turn = threading.RLock()

    def start() -> None:
        _worker.turn = turn
        _blas().select(threading_layer="openmp").limit(limits=1)  # each thread has its own limit

    def task(item: S) -> T:
        with np.errstate(**float_errors):
            return compute(item)

    with borrowed_threads() as count:
        yield from map(compute, items) if count == 1 else ahead(task, items, count, start)


def ahead(
    compute: Callable[[S], T], items: Iterable[S], count: int, start: Any = None
) -> Iterator[T]:
    """Yield each item's result in order, while `count` threads work on the next few."""
    try:
        trial = threading.Thread()
        trial.start()
    except RuntimeError:  # as in Pyodide
        yield from map(compute, items)
        return
    trial.join()
    with ThreadPoolExecutor(count, initializer=start) as pool:
        pending: deque[Future[T]] = deque()
        for item in items:
            pending.append(pool.submit(compute, item))
            if len(pending) > count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def in_turn() -> AbstractContextManager[Any]:
    """Let one of a pass's threads in at a time, for code that may not be thread-safe."""
    return getattr(_worker, "turn", nullcontext())


@contextmanager
def borrowed_threads() -> Iterator[int]:
    """Hold BLAS to one thread, and yield how many it had. The limit is global, so take turns."""
    if not _borrowing.acquire(blocking=False):
        yield 1
        return
    try:
        counts = [library["num_threads"] for library in _blas().info()] or _unseen_limits()
        with _blas().limit(limits=1):
            yield min(*counts, _MOST_THREADS)
    finally:
        _borrowing.release()


def blas_for(columns: int) -> AbstractContextManager[Any]:
    """Keep BLAS's threads asleep for middling matrices: NumPy's and SciPy's spin, and collide."""
    return borrowed_threads() if columns in MIDDLING else nullcontext()


def _unseen_limits() -> list[int]:
    """Return the limits on a BLAS that threadpoolctl cannot see, such as Apple's Accelerate."""
    asked = (os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"))
    return [os.cpu_count() or 1, *(max(int(text), 1) for text in asked if text.isdecimal())]


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
