"""Values that carry a unit, as those of astropy and pint do. Neither library is imported."""

from typing import Any

import numpy as np
import pandas as pd

from polysym.errors import DataError

_BARE = (np.ndarray, float, int)


def unit_of(given: Any) -> str | None:
    """Return the unit of a column or of one value, as text that its library can read again."""
    if type(given) in _BARE or isinstance(given, pd.Series | pd.Index):
        return None
    if isinstance(given, list | tuple):
        return unit_of(given[0]) if given else None
    if hasattr(type(given), "magnitude") and hasattr(given, "units"):
        return format(given.units, "D")
    unit: Any = getattr(given, "unit", None)
    return unit.to_string() if hasattr(unit, "to_string") else None


def magnitudes(name: str, given: Any, unit: str | None = None) -> Any:
    """Return quantities as bare numbers, in `unit` or their own. Other values pass unchanged."""
    own = unit_of(given)
    if own is None:
        return given
    if isinstance(given, list | tuple):
        return [magnitudes(name, value, own if unit is None else unit) for value in given]
    mask = getattr(given, "mask", None)  # converting a table's column would lose it
    if unit not in (None, own):
        try:
            given = given.to(unit)
        except (TypeError, ValueError, AttributeError):
            raise DataError(
                f"{name!r} is in {unit!r} in the model, and these values are in {own!r}, which "
                f"cannot be converted. Give values in {unit!r}."
            ) from None
    bare = given.magnitude if hasattr(type(given), "magnitude") else given.value
    bare = getattr(bare, "unmasked", bare)
    return bare if mask is None else np.ma.array(bare, mask=mask)
