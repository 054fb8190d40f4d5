"""Fitting any model to episodes, which also completes what is known of the plant."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from pilco.data import Episode, Transitions, transitions
from pilco.models.base import Model
from pilco.models.gp import GP
from pilco.models.inference import inferred
from pilco.structure import Structure
from pilco.utils.members import accepts
from pilco.utils.randomness import seeded
from pilco.utils.threads import one_blas_thread


class Fit(NamedTuple):
    data: Transitions
    structure: Structure  # with nothing left open


@one_blas_thread()
def fit(model: Model, episodes: Sequence[Episode], known: Structure, seed: int = 0) -> Fit:
    """Fit the model in place. The global random generators are seeded for it."""
    if not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise ValueError(f"a model needs the methods fit and predict, but got {model!r}")
    reads, judges = accepts(model.fit, "structure"), hasattr(model, "structure")
    # A model that is not told of a delay could not know what the further inputs are.
    structure = inferred(known if reads else known.filled(delay=0), episodes)
    data = transitions(episodes, structure.coordinates, structure.delay or 0)
    if reads and not judges and structure.symmetric is None:
        found = GP(inducing=1, subset=150).fit(data.inputs, data.changes, structure).structure
        assert found is not None
        structure = structure.filled(symmetric=found.symmetric, one_sided=found.one_sided)

    offers = {"structure": structure, "episodes": list(episodes)}
    taken = {name: offer for name, offer in offers.items() if accepts(model.fit, name)}
    with seeded(seed):
        model.fit(data.inputs.clone(), data.changes.clone(), **taken)
    if reads and isinstance(found := getattr(model, "structure", None), Structure):
        structure = found
    structure = structure.filled(symmetric=False, one_sided=())
    return Fit(data, structure.with_state_noise(_residual_noise(model, data)))


@torch.no_grad()
def _residual_noise(model: Model, data: Transitions) -> torch.Tensor:
    """The sensor's standard deviations (state,), from what the model leaves unexplained.

    A measured change holds the sensor's variance at least twice, so this errs on the large side.
    """
    mean, variance = model.predict(data.inputs)
    if not mean.shape == variance.shape == data.changes.shape:
        raise ValueError(
            f"the model must predict a mean and a variance of shape {tuple(data.changes.shape)}, "
            f"not {tuple(mean.shape)} and {tuple(variance.shape)}"
        )
    if not (mean.isfinite() & variance.isfinite()).all():
        raise ValueError("the model's prediction on its own data is not finite")
    return ((data.changes - mean).square().mean(0) / 2).sqrt()
