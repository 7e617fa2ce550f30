"""Keeping the user informed of long or distant work: progress bars, and workers' warnings."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from polysym.errors import PolysymWarning, warn

DELAY = 1.0  # seconds
_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {remaining} left"


def is_watched() -> bool:
    """Say whether standard error is a terminal or a notebook."""
    stream = sys.stderr
    return stream is not None and (
        type(stream).__module__.startswith("ipykernel") or stream.isatty()
    )


@contextmanager
def progress(task: str) -> Iterator[Callable[[float], None]]:
    """Give a function to call with the fraction done. The bar is cleared however the work ends."""
    due, bar = time.monotonic() + DELAY, None

    def advance(done: float) -> None:
        nonlocal bar
        if bar is not None:
            bar.update(done - bar.n)
        elif done < 1 and time.monotonic() >= due and is_watched():
            bar = stack.enter_context(_bar(task, done))

    with ExitStack() as stack:
        yield advance


def _bar(task: str, done: float) -> Any:
    from tqdm import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # tqdm's monitor thread would outlive the work

    return Bar(desc=task, total=1.0, initial=done, leave=False, miniters=0, bar_format=_FORMAT)


def warn_user(message: str, category: type[PolysymWarning]) -> None:
    """Warn in the user's own process, even from a cluster's worker."""
    cluster: Any = sys.modules.get("distributed")
    try:
        on_worker = bool(cluster and cluster.get_worker())
    except ValueError:
        on_worker = False
    (cluster.warn if on_worker else warn)(message, category)
