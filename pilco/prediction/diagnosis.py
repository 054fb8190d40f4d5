"""Scoring any model on episodes that it was not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pilco.data import Episode, transitions
from pilco.gaussian import Gaussian, as_tensor
from pilco.models import Model
from pilco.models.fitting import fit
from pilco.prediction.propagators import MomentMatching, Particles
from pilco.prediction.world import OpenLoop, World
from pilco.structure import Structure
from pilco.utils.checks import whole
from pilco.utils.threads import one_blas_thread

MOST_WINDOWS = 100


@dataclass(frozen=True)
class Diagnosis:
    """Each is (steps, observation): row k is about predictions k + 1 steps ahead."""

    error: Tensor  # root mean square, of the predicted mean
    coverage: Tensor  # the share of observations inside the 95% band; calibrated is 0.95
    mean_gap: Tensor  # between moment matching's mean and the particles', in their sd; best is 0
    sd_ratio: Tensor  # moment matching's standard deviation over the particles'; best is 1


@one_blas_thread()
def diagnose(
    model: Model,
    training: Sequence[Episode],
    held_out: Sequence[Episode],
    angles: Sequence[int] = (),
    steps: int = 10,
) -> Diagnosis:
    """Fit the model, then replay the held-out actions on it from up to 100 held-out states."""
    steps = whole("steps", steps, 1)
    windows = [(each, t) for each in held_out for t in range(len(each) - steps + 1)]
    if not training or not windows:
        raise ValueError(f"a diagnosis needs training episodes, and one held out of {steps} steps")
    data, structure = fit(model, training, Structure(angles=tuple(angles)))
    coordinates, delay = structure.coordinates, structure.delay or 0
    noise, entries = as_tensor(structure.noise or ()), range(coordinates.size)
    sensor = structure.seen_noise(data.states.shape[1]).square().diag()[None]
    unwrapped = replace(structure, wraps=None)  # as the sum of the changes is

    scores = []
    for episode, t in windows[:: -(-len(windows) // MOST_WINDOWS)]:
        _, changes, states = (x[t : t + steps] for x in transitions([episode], coordinates, delay))
        seen = coordinates.augment(states[0, : changes.shape[1]] + changes.cumsum(0))[:, entries]
        here = World(unwrapped, model, Gaussian(states[:1], sensor))
        with torch.no_grad():
            actions = OpenLoop(episode.actions[t : t + steps])
            matched = MomentMatching()(here, actions, steps).pooled().marginal(entries)
            sampled = Gaussian.fit(Particles(seed=t)(here, actions, steps)[..., entries])
        miss, spread = (seen - matched.mean).square(), sampled.sd + 1e-300
        inside = miss <= 1.96**2 * (matched.variance + noise**2)
        gap = (matched.mean - sampled.mean).abs() / spread
        scores.append(torch.stack([miss, inside.double(), gap, matched.sd / spread]))
    miss, inside, gap, ratio = torch.stack(scores).mean(0)
    return Diagnosis(miss.sqrt(), inside, gap, ratio)
