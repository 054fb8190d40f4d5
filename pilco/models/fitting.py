"""Fitting any model to episodes, which also completes what is known of the plant."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch

from pilco.data import ALL, Episode, Rows, Transitions, transitions
from pilco.models.base import Model
from pilco.models.clipping import unclipped
from pilco.models.gp import GP
from pilco.models.inference import inferred, random_episodes
from pilco.models.mechanics.mechanism import fitted_delay
from pilco.models.rest import in_motion
from pilco.structure import MAX_DELAY, Structure
from pilco.utils.members import accepts
from pilco.utils.randomness import seeded
from pilco.utils.threads import one_blas_thread

UNFELT = 0.04  # the share of a step for which the state keeps no further action


class Fit(NamedTuple):
    data: Transitions
    structure: Structure  # with nothing left open


@one_blas_thread()
def fit(
    model: Model, episodes: Sequence[Episode], known: Structure, seed: int = 0, rows: Rows = ALL
) -> Fit:
    """Fit the model in place, to those `rows` of the transitions. The global random generators
    are seeded for it."""
    if not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise ValueError(f"a model needs the methods fit and predict, but got {model!r}")
    reads, judges = accepts(model.fit, "structure"), hasattr(model, "structure")
    structure = inferred(known, episodes)
    if known.delay is None and structure.hidden:
        structure = _with_fitted_delay(structure, episodes, rows)
    elif known.delay is None and getattr(model, "fixed_width", not reads):
        structure = replace(structure, delay=0)
    elif known.delay is None and structure.joints and not random_episodes(episodes):
        structure = _with_fitted_delay(structure, episodes, rows)
    data = unclipped(episodes, structure, rows)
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
    structure = structure.with_state_noise(_residual_noise(model, data) / structure.readings.sqrt())
    return Fit(data, structure.with_state_noise(0 * structure.state_noise, "process_noise"))


def _with_fitted_delay(structure: Structure, episodes: Sequence[Episode], rows: Rows) -> Structure:
    """A mechanism judges what a regression cannot: a delay in positions, or under feedback."""
    longest = replace(structure, delay=MAX_DELAY)
    data = transitions(episodes, structure.coordinates, MAX_DELAY).only(rows)
    moving = in_motion(data.inputs, data.changes)
    if (delay := fitted_delay(data.inputs[moving], data.changes[moving], longest)) is None:
        return structure
    return replace(structure, delay=int(delay) if delay % 1 < UNFELT else round(delay, 2))


@torch.no_grad()
def _residual_noise(model: Model, data: Transitions) -> torch.Tensor:
    """The size (state,) of what the model leaves unexplained."""
    mean, variance = model.predict(data.inputs)
    if not mean.shape == variance.shape == data.changes.shape:
        raise ValueError(
            f"the model must predict a mean and a variance of shape {tuple(data.changes.shape)}, "
            f"not {tuple(mean.shape)} and {tuple(variance.shape)}"
        )
    if not (mean.isfinite() & variance.isfinite()).all():
        raise ValueError("the model's prediction on its own data is not finite")
    return (data.changes - mean).square().mean(0).sqrt()
