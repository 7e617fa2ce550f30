"""Loading the libraries, which would otherwise take most of a run.

These settings reach the whole interpreter, so only the `polysym` process itself takes them.
"""

import gc
import os
import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from typing import Any

_UNUSED = ("polars", "formulaic")  # statsmodels loads these if it can, and does without if not
_NAMED_BY_STATSMODELS = ("kurtosis", "skew")  # imported from scipy.stats, but not called by OLS

_libraries_awaited = False


def take_process() -> None:
    global _libraries_awaited
    _libraries_awaited = True
    gc.disable()  # until the libraries are in: it would walk them again and again
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # idle threads sleep rather than spin
    sys.setswitchinterval(1e-4)  # or the parser's threads wait 5 ms for each turn in Python


def load(*modules: str) -> None:
    """Import modules ahead of their use, leaving out what no command needs."""
    global _libraries_awaited
    if not _libraries_awaited:
        return
    _libraries_awaited = False
    if "scipy.stats" not in sys.modules:
        _load_distributions()
    hidden: dict[str, Any] = {name: None for name in _UNUSED if name not in sys.modules}
    sys.modules.update(hidden)
    with suppress(ImportError):  # the ordinary import, later, has the last word
        for name in modules:
            import_module(name)
    for name in hidden:
        del sys.modules[name]
    gc.freeze()
    gc.enable()


def _load_distributions() -> None:
    """Give `scipy.stats` its distributions now, and the rest if that is ever asked for.

    The rest takes as long to import as three million rows take to read.
    """
    spec = find_spec("scipy.stats")
    assert spec is not None
    stats: Any = module_from_spec(spec)
    sys.modules[spec.name] = stats
    distributions = import_module("scipy.stats.distributions")

    def call(name: str, *arguments: Any, **options: Any) -> Any:
        return completed(name)(*arguments, **options)

    def completed(name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if vars(stats).pop("__getattr__", None):
            stats.__loader__.exec_module(stats)
        return getattr(stats, name)

    vars(stats).update({name: getattr(distributions, name) for name in distributions.__all__})
    vars(stats).update({name: partial(call, name) for name in _NAMED_BY_STATSMODELS})
    stats.__getattr__ = completed
