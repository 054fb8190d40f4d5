"""Learning a cost from an environment's rewards, and from where its episodes end."""

import math
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

import torch
from gpytorch.constraints import Positive
from gpytorch.kernels import RBFKernel
from torch import Tensor

from pilco.costs import Cost, SaturatingCost
from pilco.costs.learned import LearnedCost, levelled
from pilco.data import Episode, spread
from pilco.models.gp.marginal import MAX_SIGNAL_TO_NOISE, Regression
from pilco.models.gp.posterior import Hyperparameters, fitc, informative
from pilco.stages.expansion import bumps
from pilco.structure import Structure

SUBSET, CENTRES = 200, 80  # the most steps for the hyperparameters; and for the GP's mean
LENGTHSCALE, ROUGHNESS, TREND = 2.0, 0.1, 10.0  # first guesses; the last two beside the signal
RARITY = 10.0  # minus the log prior odds of a further entry, or of rewarding the state left
FLAT = 1e-9  # the share of its size within which a reward counts as constant


class _Steps(NamedTuple):
    """Steps of the environment. A row is an augmented observation and the step's action."""

    before: Tensor  # (n, entries)
    after: Tensor  # (n, entries)
    rewards: Tensor  # (n,)
    last: Tensor  # (n,): whether the environment terminated there


def learned_cost(
    episodes: Sequence[Episode], structure: Structure, repeat: int, horizon: int
) -> Cost:
    """Minus the reward of a control step, and a price on the way to each kind of ending."""
    steps = _steps(episodes, structure, repeat)
    going = ~steps.last if (~steps.last).any() else steps.last
    circles = [[sin, cos] for cos, sin in structure.circles or ()]
    first = structure.coordinates.size
    circles += [[first + 2 * k, first + 2 * k + 1] for k in range(len(structure.angles or ()))]
    cost: Cost = _running(
        steps.before[going], steps.after[going], -repeat * steps.rewards[going], circles
    )
    # An ending trades the usual rewards of a whole plan for its own.
    worth = steps.rewards / horizon - repeat * steps.rewards[going].mean()
    for failed in (True, False):
        if (chosen := steps.last & ((worth <= 0) == failed)).any():
            weight = float(worth[chosen].mean().abs()) or 1.0
            cost = cost + weight * _ending(steps, chosen, failed, episodes, structure)
    return cost


def _steps(episodes: Sequence[Episode], structure: Structure, repeat: int) -> _Steps:
    parts, coordinates = [], Structure(structure.angles, size=structure.size).coordinates
    for number, episode in enumerate(episodes):
        if episode.rewards is None:
            continue
        for step in (~episode.rewards.isfinite()).nonzero()[:1, 0].tolist():
            raise ValueError(f"reward {step} of episode {number} is {episode.rewards[step]}")
        observations, actions = episode.unheld(repeat)
        seen, last = coordinates.augment(observations), torch.zeros(len(actions), dtype=torch.bool)
        last[-1] = episode.ending == "terminated"
        before, after = (torch.cat([each, actions], 1) for each in (seen[:-1], seen[1:]))
        parts.append((before, after, episode.rewards, last))
    if not parts:
        raise ValueError("no episode has rewards, so give a cost or `Episode(..., rewards=...)`")
    return _Steps(*map(torch.cat, zip(*parts, strict=True)))


def _running(before: Tensor, after: Tensor, costs: Tensor, circles: list[list[int]]) -> LearnedCost:
    """Environments reward either the state that a step leaves or the one that it reaches.

    The evidence tells which. A plan that reads the other is only a step early.
    """
    origin, scale, level, unit = after.mean(0), spread(after), costs.mean(), spread(costs)
    y, size = (costs - level) / unit, len(origin)
    zeros = torch.zeros_like(origin)
    if costs.max() - costs.min() <= FLAT * costs.abs().max():
        flat = zeros, zeros, zeros[None], zeros, zeros[:1]
        return LearnedCost(origin, scale, float(level), *flat, circles, float(level))

    reached, left = ((rows - origin) / scale for rows in (after, before))
    moves = (reached - left).norm(dim=1) + 1e-9  # Steps at rest only repeat each other.
    subset = moves.multinomial(min(SUBSET, len(y)), generator=torch.Generator().manual_seed(0))
    guess, other = (_curved(each[subset], y[subset], circles) for each in (reached, left))
    z, (_, entries, lengthscale, signal) = (
        (left, other) if other.evidence > guess.evidence + RARITY else (reached, guess)
    )
    logarithmic = Positive(transform=torch.exp, inv_transform=torch.log)
    smooth = RBFKernel(len(entries), active_dims=entries, lengthscale_constraint=logarithmic)
    smooth.lengthscale = lengthscale
    trend = _parabolas(z, circles)
    gp = Regression(trend[subset], y[subset], linear=torch.ones_like(trend[0]), kernel=smooth)
    gp.smooth.outputscale, gp.likelihood.noise = signal**2, (ROUGHNESS * signal) ** 2
    gp.fit()

    coefficients, precisions = gp.slopes(), zeros.clone()
    coefficients[size:-1].clamp_(min=0)  # A cost that falls ever faster would lure plans away.
    precisions[entries], missed = smooth.lengthscale[0] ** -2, y - trend @ coefficients
    signal, noise = float(gp.smooth.outputscale) ** 0.5, float(gp.likelihood.noise) ** 0.5
    kernel = Hyperparameters(precisions**-0.5, signal, max(noise, signal / MAX_SIGNAL_TO_NOISE))
    _, centres, weights, _ = fitc(kernel, z, missed, informative(kernel, z, 1.0, CENTRES))
    parts = unit * coefficients[:size], unit * coefficients[size:-1], centres, precisions
    offset = float(level + unit * coefficients[-1])
    return LearnedCost(origin, scale, offset, *parts, unit * weights, circles, float(costs.min()))


def _parabolas(z: Tensor, circles: list[list[int]]) -> Tensor:
    """A sine or cosine gets no square. Over a small swing, the square of one passes for the other,
    but it would not point to the far side of the circle."""
    squares = z**2
    squares[:, sum(circles, [])] = 0
    return torch.cat([levelled(z, circles)[0], squares, torch.ones_like(z[:, :1])], 1)


class _Guess(NamedTuple):
    evidence: float
    entries: list[int]
    lengthscale: float
    signal: float


def _curved(z: Tensor, y: Tensor, circles: list[list[int]]) -> _Guess:
    """The entries of z (n, entries) in which y (n,) is more than a parabola, by stepwise selection.

    Descent on all the lengthscales at once seldom lets go of an entry, such as a target, that
    merely tells episodes apart.
    """
    trend = _parabolas(z, circles)
    fixed = TREND**2 * trend @ trend.T + ROUGHNESS**2 * torch.eye(len(z))

    def tried(entries: Iterable[int], lengthscale: float) -> _Guess:
        chosen = z[:, (entries := sorted(entries))]
        gram = fixed + bumps(chosen, chosen, torch.full_like(chosen[0], lengthscale**-2))
        root = torch.linalg.cholesky(gram)
        signal = torch.linalg.solve_triangular(root, y[:, None], upper=False).square().mean().sqrt()
        evidence = -len(y) * signal.log() - root.diagonal().log().sum() - RARITY * len(entries)
        return _Guess(float(evidence), entries, lengthscale, float(signal))

    best = max(tried(pair, LENGTHSCALE) for pair in combinations(range(z.shape[1]), 2))
    while True:
        changed = ({*best.entries} ^ {i} for i in range(z.shape[1]))
        near = [tried(each, best.lengthscale) for each in changed if each]
        near += [tried(best.entries, factor * best.lengthscale) for factor in (0.5, 2)]
        if not max(near).evidence > best.evidence + 0.1:
            return best
        best = max(near)


def _ending(
    steps: _Steps, chosen: Tensor, failed: bool, episodes: Sequence[Episode], structure: Structure
) -> SaturatingCost:
    """The distance from the start if those endings are failures, and else from the endings.

    A few endings cannot show which entries caused them, so all count, each by how far it was then
    from the start. The typical ending is one width away.
    """
    size, ends = structure.coordinates.size, steps.after[chosen]
    starts = torch.stack([episode.observations[0] for episode in episodes])
    entries = [i for i in range(size) if i not in (structure.constants or ())]
    start, ends = starts.mean(0)[entries], ends[:, entries]
    gaps = (ends - start).square().mean(0).sqrt().maximum(spread(steps.after[:, entries]))
    features = torch.eye(steps.after.shape[1] - episodes[0].actions.shape[1]).double()[entries]
    target = start if failed else ends.mean(0)
    return SaturatingCost(target, gaps * math.sqrt(len(entries)), features)
