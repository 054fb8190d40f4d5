"""Inferring from episodes whatever a `Structure` leaves open, short of fitting a model."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import torch
from torch import Tensor

from pilco.coordinates import TURN, Coordinates
from pilco.data import Episode, Transitions, spread, transitions
from pilco.models.clipping import saturations, stops, unclipped
from pilco.structure import MAX_DELAY, Structure

CLEAR = 0.25  # the most of a position's change that its velocity may leave unexplained
SURE = 0.01  # the same, for a pair that is beyond doubt
DELAYED = 0.35  # the most of a regression's error that may be left once earlier actions are in it
COASTS, FORCED = 0.7, 0.5  # the same for the last moves; and for the action beside its changes
FOLLOWS, EXACT = 0.1, 1e-4  # of a redundant entry's changes, beside joints and without any
CLOSE = 0.01  # of its spread. Two speeds that one motor drives can agree to a few percent.
CONTRARY = 5.0  # standard errors, in the effects of two rises in an action's level
FEWEST_STEPS, FEWEST_FOR_DELAY = 12, 20  # that can show hidden velocities; and a delay


def inferred(known: Structure, episodes: Sequence[Episode]) -> Structure:
    """The structure with all but its symmetry and noise, which come with a fitted model."""
    structure = known.filled(size=episodes[0].observations.shape[1], angles=(), targets=())
    structure = structure.filled(circles=_circles(episodes, structure))
    structure = structure.filled(wraps=_wraps(episodes, structure))
    guess = structure.filled(clipped=tuple(saturations(episodes, structure)))
    data = unclipped(episodes, guess)
    guess = guess.filled(constants=_constants(data, guess))
    # A fingertip's two coordinates can pass for a position and its velocity, but not for sure.
    sure = guess.filled(velocities=_velocities(data, guess, SURE))
    guess = guess.filled(redundant=_redundant(episodes, sure))
    data = unclipped(episodes, guess)
    structure = structure.filled(redundant=guess.redundant, velocities=_velocities(data, guess))
    ranges = [*stops(data, structure), *(guess.clipped or ())]
    structure = structure.filled(clipped=tuple({each[0]: each for each in ranges}.values()))
    structure = structure.filled(constants=_constants(unclipped(episodes, structure), structure))
    structure = structure.filled(hidden=_hidden(episodes, structure))
    return structure.filled(delay=_delay(episodes, structure))


def _constants(data: Transitions, structure: Structure) -> tuple[int, ...]:
    paired = sum(
        (*(structure.velocities or ()), *(structure.circles or ())), structure.hidden or ()
    )
    moved = zip(structure.coordinates.kept, data.changes.any(0), strict=True)
    targets = structure.targets or ()
    return tuple(i for i, moves in moved if i in targets or not (moves or i in paired))


def _redundant(
    episodes: Sequence[Episode], structure: Structure
) -> tuple[tuple[int, tuple[float, ...]], ...]:
    """The entries outside the joints whose every change `Coordinates.basis` explains."""
    observations = torch.cat([episode.observations for episode in episodes])
    within = torch.cat([torch.arange(len(each) + 1) > 0 for each in episodes])[1:]
    pairs = *(structure.velocities or ()), *(structure.circles or ())
    named = [entry for entry, _, _ in (*(structure.limits or ()), *(structure.clipped or ()))]
    taken = structure.angles, structure.constants, structure.hidden, named, *pairs
    tolerance = FOLLOWS if structure.velocities else EXACT

    def weights(entry: int, others: list[int]) -> tuple[float, ...] | None:
        coordinates = replace(structure.coordinates, redundant=tuple((i, ()) for i in others))
        basis, values = coordinates.basis(coordinates.states(observations)), observations[:, entry]
        basis[:, coordinates.turning] = 0  # They may jump by a turn.
        scale = basis.abs().amax(0).clamp_min(1e-300)
        found = torch.linalg.pinv(basis / scale, rtol=1e-6) @ values / scale
        errors = values - basis @ found
        missed, moves = (each.diff()[within].norm() for each in (errors, values))
        close = missed < tolerance * moves and errors.std() < CLOSE * values.std()
        proven = within.sum() >= 2 * basis.shape[1] and close
        return tuple(found.where(basis.any(0), 0).tolist()) if proven else None

    found: list[int] = []
    for entry in reversed(range(observations.shape[1])):
        if not any(entry in (each or ()) for each in taken) and weights(entry, [*found, entry]):
            found.append(entry)
    final = {entry: weights(entry, found) for entry in sorted(found)}
    return tuple((i, each or ()) for i, each in final.items()) if all(final.values()) else ()


def _circles(episodes: Sequence[Episode], structure: Structure) -> tuple[tuple[int, int], ...]:
    """The pairs of entries that move along the unit circle without leaving it."""
    observations = torch.cat([episode.observations for episode in episodes])
    taken = {*(structure.angles or ()), *(velocity for _, velocity in structure.velocities or ())}
    circles = []
    for pair in combinations(range(observations.shape[1]), 2):
        points = observations[:, pair]
        off = (points.norm(dim=1) - 1).square().mean().sqrt()
        if taken.isdisjoint(pair) and off < 0.05 and off < 0.2 * points.std(0, correction=0).min():
            circles.append(pair[::-1] if _sine_first(pair, episodes, structure) else pair)
            taken.update(pair)
    return tuple(circles)


def _sine_first(pair: tuple[int, int], episodes: Sequence[Episode], structure: Structure) -> bool:
    """Either order gives an angle. The right one gives the angle that grows with its velocity."""
    if structure.velocities is not None:
        return pair[1] in dict(structure.velocities)
    coordinates = Coordinates(structure.coordinates.size, circles=(pair,))
    (_, changes, states), turn = transitions(episodes, coordinates), coordinates.turning
    rules = [
        trapezoid(v, kick, changes[:, turn]) for v, kick in zip(states.T, changes.T, strict=True)
    ]
    return any(step < 0 and share < CLEAR for step, share in rules)


def _wraps(episodes: Sequence[Episode], structure: Structure) -> tuple[tuple[int, float], ...]:
    """The angles that have jumped by a turn, each with the multiple of π where its turn begins."""
    found = {}
    for entry in structure.angles or ():
        for angle in (episode.observations[:, entry] for episode in episodes):
            if angle.max() - angle.min() < TURN and (angle.diff().abs() > math.pi).any():
                middle = float(angle.max() + angle.min()) / 2
                found[entry] = (round(middle / math.pi) - 1) * math.pi
    return tuple(found.items())


def calmness(turns: Tensor) -> Tensor:
    """A weight (n,) for each step, from the changes (n, angles) of its angles.

    Straight lines and rules of quadrature fail in steps that turn a link by radians.
    """
    return 1 / (1 + turns.square().sum(1))


def trapezoid(velocity: Tensor, kick: Tensor, changes: Tensor) -> tuple[Tensor, Tensor]:
    """Least squares on the trapezoid rule: change ≈ step × (velocity + ½ kick).

    Args:
        velocity, kick: A velocity (n,) at the start of each step, and its change (n,).
        changes: Of the entries (n, k) that might be its position.

    Returns:
        For each of those entries, the step and the share of its change that is left unexplained.
    """
    rate = velocity + kick / 2
    steps = rate @ changes / (rate @ rate)
    return steps, (changes - rate[:, None] * steps).square().sum(0) / changes.square().sum(0)


def _velocities(
    data: Transitions, structure: Structure, most: float = 1.0
) -> tuple[tuple[int, int], ...]:
    """The pairs that keep to the trapezoid rule but for `most` of the change, clearest first."""
    coordinates, candidates = structure.coordinates, []
    taken = *(structure.constants or ()), *coordinates.hidden
    free = {k for k, i in enumerate(coordinates.kept) if i not in taken}
    calm = calmness(data.changes[:, coordinates.turning])[:, None]
    states, changes = calm * data.states, calm * data.changes
    for v in free - set(coordinates.turning):
        steps, shares = trapezoid(states[:, v], changes[:, v], changes)
        candidates += [(float(shares[q]), q, v, float(steps[q])) for q in free - {v}]

    pairs, clearest = [], None
    for share, q, v, step in sorted(each for each in candidates if each[0] < most):
        # A position that barely moves is mostly noise, but it has the same step as the others.
        confirmed = clearest is not None and abs(abs(step / clearest) - 1) < 0.5
        if (share < CLEAR or confirmed) and {q, v} <= free:
            pairs.append((coordinates.kept[q], coordinates.kept[v]))
            free, clearest = free - {q, v}, clearest or step
    return tuple(pairs)


def _hidden(episodes: Sequence[Episode], structure: Structure) -> tuple[int, ...]:
    """All the entries that move, if none is a velocity and each goes on moving as it did.

    So does any smooth plant under weak actions. Unless it has an angle, a steady action must
    therefore also be seen to keep changing the moves, as a force does.
    """
    moving = [i for i in structure.coordinates.kept if i not in (structure.constants or ())]
    if structure.velocities or not moving or sum(map(len, episodes)) < FEWEST_STEPS:
        return ()
    coordinates = replace(structure.coordinates, hidden=tuple(moving))
    data, first = transitions(episodes, coordinates, MAX_DELAY), len(coordinates.encoded)
    seen, last, sent = data.inputs.tensor_split([first, first + len(moving)], 1)
    sent = sent.unflatten(1, (MAX_DELAY + 2, -1)).roll(1, 1)  # latest first
    moves, windows = data.changes[:, coordinates.moved], sent.unfold(1, 3, 1).unbind(1)

    def error(targets: Tensor, regressors: list[Tensor], actions: Sequence[Tensor]) -> Tensor:
        """The least of each target's errors, over the choices of actions."""
        inputs = [torch.cat([*regressors, each.flatten(1)], 1) for each in actions]
        shares = [_regression_error(Transitions(each, targets, each)) for each in inputs]
        return torch.stack(shares).amin(0) * spread(targets) ** 2

    forced = error(moves - last, [last], windows)
    with_memory = torch.minimum(forced, error(moves - last, [seen, last], windows))
    without = error(moves, [seen], sent.unfold(1, 2, 1).unbind(1))
    unforced = error(moves - last, [last], [each.diff() for each in windows])
    has_mass = coordinates.turning or (forced < FORCED * unforced).any()
    return tuple(moving) if has_mass and (with_memory < COASTS * without).all() else ()


def _delay(episodes: Sequence[Episode], structure: Structure) -> int:
    """The most steps back at which earlier actions explain most of what the state cannot.

    Only episodes with nearly random actions count. Under feedback, an earlier action also tells
    of earlier states, and would pass for a delay.
    """
    coordinates = structure.coordinates
    if not (varied := random_episodes(episodes)):
        return 0
    errors = [_regression_error(transitions(varied, coordinates, k)) for k in range(MAX_DELAY + 1)]
    delay = 0
    for longer in range(1, MAX_DELAY + 1):
        if (errors[longer] < DELAYED * errors[delay]).any():
            delay = longer
    return delay


def random_episodes(episodes: Sequence[Episode]) -> list[Episode]:
    """Those with nearly random actions, if they have enough steps to show a delay."""
    varied = [episode for episode in episodes if len(episode) > 10 and _is_random(episode)]
    return varied if sum(map(len, varied)) >= FEWEST_FOR_DELAY else []


def _is_random(episode: Episode) -> bool:
    """Whether a line through the observation and the last action explains little of each action."""
    inputs = torch.cat([episode.observations[1:-1], episode.actions[:-1]], 1)
    data = Transitions(inputs, episode.actions[1:], inputs)
    return bool((_regression_error(data) > 0.5).all())


def check_ordered(data: Transitions, actions: int) -> None:
    """Refuse whole-number actions if a rise in level moves an entry now one way, now the other.

    Only random actions count, since feedback ties each level to its own states.
    """
    states, levels = data.inputs.tensor_split([-actions], 1)
    if (_regression_error(Transitions(states, levels, states)) < 0.5).any():
        return
    for action, taken in enumerate(levels.T):
        others = data.inputs[:, torch.arange(data.inputs.shape[1]) != states.shape[1] + action]
        rises = taken[:, None] >= taken.unique()  # The first column is all ones.
        x = torch.cat([rises.double(), (others - others.mean(0)) / spread(others)], 1)
        if (spare := len(x) - x.shape[1]) < FEWEST_STEPS:
            continue
        inverse = torch.linalg.pinv(x, rtol=1e-8)
        effects, count = inverse @ data.changes, rises.shape[1]
        errors = (data.changes - x @ effects).norm(dim=0) / math.sqrt(spare)
        errors = inverse.norm(dim=1)[:, None] * (errors + EXACT * spread(data.changes))
        scores = (effects / errors)[1:count]
        if ((scores > CONTRARY).any(0) & (scores < -CONTRARY).any(0)).any():
            raise ValueError(
                f"the levels of action {action} are not in order of size: a rise in level moves "
                "the plant now one way and now the other. Map them to a Box with a wrapper"
            )


def _regression_error(data: Transitions) -> Tensor:
    """The leave-one-out error (outputs,) of linear least squares, as a share of the variance."""
    x, y = ((each - each.mean(0)) / spread(each) for each in (data.inputs, data.changes))
    basis = x @ torch.linalg.pinv(x.T @ x, rtol=1e-10, hermitian=True)
    leverage = ((basis * x).sum(1, keepdim=True) + 1 / len(x)).clamp(max=0.999)
    return ((y - basis @ (x.T @ y)) / (1 - leverage)).square().mean(0) + 1e-6
