"""The record that every check returns."""

from dataclasses import dataclass, field

# About six checks can fire by chance, so at this level 19 clean fits in 20 show nothing.
LEVEL = 0.01


@dataclass(frozen=True)
class Finding:
    """Something that an analyst should know of a fit, and what to do about it. Plain text."""

    kind: str  # such as "variance": stable, for programs
    message: str
    cure: str
    p_value: float | None = field(default=None, repr=False)  # of a check of the residuals

    def __str__(self) -> str:
        return self.message + " " + self.cure  # an f-string would lose their hints
