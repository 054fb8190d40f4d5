"""Comparing models on stretches of the data that they have not seen."""

from collections.abc import Iterator

import torch
from torch import Tensor

FOLDS = 3
TAILS = 4.0  # Student's degrees of freedom, so that no single step decides


def folds(count: int) -> Iterator[Tensor]:
    """Masks (count,) of the rows to hold out. They are runs, since neighbouring steps are alike."""
    fold = torch.arange(count) * FOLDS // count
    return (fold == k for k in fold.unique())


def log_score(misses: Tensor, variance: Tensor) -> float:
    """The log density of the errors, up to a constant."""
    spread = (TAILS + 1) * torch.log1p(misses.square() / (TAILS * variance))
    return -0.5 * float((variance.log() + spread).sum())
