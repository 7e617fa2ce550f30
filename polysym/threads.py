"""Sharing a pass over the rows among the cores.

BLAS threads only its own calls, and poorly on a few long columns. So for the length of a pass it
is held to one thread, and its threads' share of the machine goes to whole pieces of rows. A limit
set for BLAS, as by `OMP_NUM_THREADS` or joblib, therefore limits this too.
"""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

S = TypeVar("S")
T = TypeVar("T")

_MOST_THREADS = 8  # beyond this they queue for Python's lock
_borrowing = threading.Lock()
_worker = threading.local()


def in_threads(compute: Callable[[S], T], items: Sequence[S]) -> Generator[T, None, None]:
    """Yield each item's result in order, keeping only a few in hand."""
    if len(items) < 2:
        yield from map(compute, items)
        return
    float_errors: Any = np.geterr()  # each thread has its own
    share_turns = partial(setattr, _worker, "turn", threading.RLock())

    def task(item: S) -> T:
        with np.errstate(**float_errors):
            return compute(item)

    with borrowed_threads() as count:
        if count == 1:
            yield from map(compute, items)
            return
        with ThreadPoolExecutor(count, initializer=share_turns) as pool:
            pending: deque[Future[T]] = deque()
            for item in items:
                pending.append(pool.submit(task, item))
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
        count = min((library["num_threads"] for library in _blas().info()), default=1)
        with _blas().limit(limits=1):
            yield min(count, _MOST_THREADS)
    finally:
        _borrowing.release()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
