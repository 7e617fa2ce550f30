"""Keeping the user informed of long or distant work: progress bars, and workers' warnings."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any, TypeVar

from polysym.errors import PolysymWarning, warn

T = TypeVar("T")

DELAY = 1.0  # seconds
_FORMATS = {
    1.0: "{desc}: {percentage:3.0f}%|{bar}| {remaining} left",
    None: "{desc}: step {n}, after {elapsed}",
}
_counter: ContextVar[Callable[[], None] | None] = ContextVar("counter", default=None)
_bars: list[Any] = []  # those on show


def is_watched() -> bool:
    """Say whether standard error is a terminal or a notebook."""
    stream = sys.stderr
    return stream is not None and (
        type(stream).__module__.startswith("ipykernel") or stream.isatty()
    )


@contextmanager
def progress(task: str, total: float | None = 1.0) -> Iterator[Callable[[float], None]]:
    """Give a function to call with the fraction done. The bar is cleared however the work ends."""
    due, bar = time.monotonic() + DELAY, None

    def advance(done: float) -> None:
        nonlocal bar
        if bar is not None:
            bar.update(done - bar.n)
        elif time.monotonic() >= due and (done < total if total else not _bars) and is_watched():
            _bars.append(bar := stack.enter_context(_bar(task, done, total)))
            stack.callback(_bars.pop)

    with ExitStack() as stack:
        yield advance


@contextmanager
def counting(task: str) -> Iterator[None]:
    """Count the steps of work whose length is not known, unless a bar already shows it."""
    with progress(task, None) as advance:
        steps = count(1)
        token = _counter.set(_counter.get() or (lambda: advance(next(steps))))
        try:
            yield
        finally:
            _counter.reset(token)


def count_step() -> None:
    if counter := _counter.get():
        counter()


def counted(items: Iterable[T]) -> Iterator[T]:
    """Count each item as a step."""
    for item in items:
        count_step()
        yield item


def _bar(task: str, done: float, total: float | None) -> Any:
    from tqdm import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # tqdm's monitor thread would outlive the work

    style = _FORMATS[total]
    return Bar(desc=task, total=total, initial=done, leave=False, miniters=0, bar_format=style)


def warn_user(message: str, category: type[PolysymWarning]) -> None:
    """Warn in the user's own process, even from a cluster's worker."""
    cluster: Any = sys.modules.get("distributed")
    try:
        on_worker = bool(cluster and cluster.get_worker())
    except ValueError:
        on_worker = False
    (cluster.warn if on_worker else warn)(message, category)
