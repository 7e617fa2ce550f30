"""Findings about the kind of response."""

import numpy as np

from polysym.analysis.findings.finding import Finding
from polysym.design.rows import Block
from polysym.inference.solution import Solution


def is_binary(solution: Solution, block: Block) -> bool:
    assert block.response is not None
    return solution.survey.response_range == (0, 1) and not (block.response % 1).any()


def impossible_probabilities(solution: Solution, block: Block) -> list[Finding]:
    """The fitted values of a response of 0s and 1s are probabilities."""
    fitted = solution.fitted(block)
    beyond = np.abs(fitted - 0.5) - 0.5
    if beyond.max() < 1e-6:  # the mean of a group that is all 0s may round below 0
        return []
    worst = fitted[beyond.argmax()]
    shown = f"{worst:.{max(2, 1 - int(np.log10(beyond.max())))}f}"
    message = (
        f"{solution.spec.response_label!r} is always 0 or 1, so the fitted values are "
        f"probabilities, but they leave that range and reach {shown}."
    )
    cure = "Use logistic regression, or read only the average effects, with robust errors."
    return [Finding("binary", message, cure)]
