"""The policies from which a search starts."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from pilco.coordinates import gathered
from pilco.data import Episode, spread, transitions
from pilco.gaussian import as_tensor
from pilco.policies import Frame, Policy
from pilco.policies.frame import SQUASHING_SLOPE, memory_of
from pilco.search.situation import Situation

SCATTER = 0.3  # of the data's spread
RIDGE = 2.0  # on standardised inputs


def frame_for(situation: Situation, guides: Sequence[Episode] = ()) -> Frame:
    """A frame whose inputs are scaled by the data.

    With `guides`, it falls back on the linear feedback that those episodes show.
    """
    problem, memory = situation.problem, memory_of(situation.world.structure)
    origin, scale = _scaling(situation, situation.data.inputs)
    limits = problem.low, problem.high
    frame = Frame(problem.angles, *limits, origin, scale, None, *memory, problem.interface)
    return replace(frame, fallback=_feedback(situation, frame, guides)) if guides else frame


def near_the_data(
    situation: Situation, kind: type[Policy], frame: Frame, places: int, rng: np.random.Generator
) -> Policy:
    """A random policy for that many places, scattered around states that the plant has visited."""
    visited, coordinates = situation.data.states.clone(), situation.world.coordinates
    visited[:, coordinates.turning] = gathered(visited[:, coordinates.turning])
    scatter = as_tensor(rng.normal(0, SCATTER, (places, visited.shape[1])))
    states = visited[rng.choice(len(visited), places)] + spread(visited) * scatter
    return kind.fresh(frame, coordinates.encode(states), rng)


def near_the_start(
    situation: Situation, kind: type[Policy], places: int, rng: np.random.Generator
) -> Policy:
    """A random policy on unscaled inputs, for places drawn from the start, as in the toolbox."""
    frame, start = frame_for(situation), situation.world.starts.pooled()
    frame = replace(frame, origin=0 * frame.origin, scale=torch.ones_like(frame.scale))
    states = start.at(as_tensor(rng.standard_normal((places, start.size))).to(start.mean)).cpu()
    return kind.fresh(frame, situation.world.coordinates.encode(states), rng)


def _scaling(situation: Situation, inputs: Tensor) -> tuple[Tensor, Tensor]:
    """The origin and scale (encoded,) of a model's inputs (n, encoded + action).

    Sines and cosines keep their whole range, since any angle may yet occur.
    """
    encoded = inputs[:, : -situation.problem.actions]
    scale = spread(encoded)
    scale[[i for pair in situation.world.coordinates.waves for i in pair]] = math.sqrt(0.5)
    return encoded.mean(0), scale


def _feedback(situation: Situation, frame: Frame, guides: Sequence[Episode]) -> Tensor:
    """Ridge regression of the guides' actions on their states, as `Frame.fallback`."""
    inputs = transitions(
        guides, situation.world.coordinates, situation.world.structure.delay
    ).inputs
    origin, scale = _scaling(situation, inputs)
    x, actions = (inputs[:, : len(origin)] - origin) / scale, inputs[:, len(origin) :]
    raw = (2 * actions - frame.low - frame.high) / (frame.high - frame.low) / SQUASHING_SLOPE
    gains = torch.linalg.solve(x.T @ x + RIDGE * torch.eye(len(origin)), x.T @ raw).T / scale
    bias = raw.mean(0) + gains @ (frame.origin - origin)
    return torch.cat([gains * frame.scale, bias[:, None]], 1)
