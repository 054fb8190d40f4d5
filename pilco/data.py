"""Episodes, and the transitions that a model is fitted to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from pilco.coordinates import TURN, Coordinates, wrap
from pilco.gaussian import Numbers, as_tensor

Ending = Literal["terminated", "truncated", "abandoned", "interrupted"]
Rows = Tensor | slice
ALL = slice(None)


class Episode:
    """Observations (steps + 1, size) and the actions (steps, actions) held between them.

    Args:
        ending: Why it stopped early, if that is known: the environment terminated or truncated
            it, the learner abandoned it, or an error interrupted it.
        between: The observations (n, size) that were made while an action was being held.
        unfinished: The action (actions,) that was cut short, if the episode ended while it was
            held. The last of `between` is then the final observation. No model learns that step.
        plant_steps: How often the plant itself stepped, which wrappers may hide.
        rewards: For each step of the environment, if the reward is to be learned.
    """

    def __init__(
        self,
        observations: Numbers,
        actions: Numbers,
        *,
        ending: Ending | None = None,
        between: Numbers | None = None,
        unfinished: Numbers | None = None,
        plant_steps: int | None = None,
        rewards: Numbers | None = None,
    ) -> None:
        self.observations, self.actions = _own(observations), _own(actions)
        self.ending, self.plant_steps = ending, plant_steps
        self.between = self.observations[:0] if between is None else _own(between)
        self.unfinished = None if unfinished is None else _own(unfinished)
        self.rewards = None if rewards is None else _own(rewards)
        if self.actions.ndim == 1:
            self.actions = self.actions[:, None]
        seen, acted = tuple(self.observations.shape), tuple(self.actions.shape)
        shaped = len(seen) == len(acted) == 2 and seen[0] == acted[0] + 1
        if not shaped or (not acted[0] and unfinished is None):
            raise ValueError(
                "an episode needs observations of shape (steps + 1, size) and actions of shape "
                f"(steps, actions), with at least one step, not {seen} and {acted}"
            )
        for name, values in (("observation", self.observations), ("action", self.actions)):
            for step, entry in (~values.isfinite()).nonzero()[:1].tolist():
                raise ValueError(f"entry {entry} of {name} {step} is {values[step, entry]}")
        if self.rewards is not None and self.rewards.shape != (self.steps,):
            raise ValueError(
                f"an episode of {self.steps} steps needs one reward for each, "
                f"not {tuple(self.rewards.shape)}"
            )

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def steps(self) -> int:
        """Of the environment, whether they began an action or held it."""
        return len(self.observations) + len(self.between) - 1

    def unheld(self, repeat: int) -> tuple[Tensor, Tensor]:
        """The observations (steps + 1, size) and the actions (steps, actions) at every step."""
        steps = torch.arange(self.steps + 1)
        observations = self.observations.new_empty(len(steps), self.observations.shape[1])
        observations[steps % repeat == 0] = self.observations
        observations[steps % repeat > 0] = self.between
        return observations, self.outcomes()[1][steps[:-1] // repeat]

    def outcomes(self) -> tuple[Tensor, Tensor]:
        """Where each action led (n, size), and the actions (n, actions), an unfinished one too."""
        if self.unfinished is None:
            return self.observations[1:], self.actions
        observations = torch.cat([self.observations[1:], self.between[-1:]])
        return observations, torch.cat([self.actions, self.unfinished[None]])

    def repeats(self, other: Episode) -> bool:
        """Whether the two hold the same steps."""
        return self.observations.equal(other.observations) and self.actions.equal(other.actions)


def _own(numbers: Numbers) -> Tensor:
    return as_tensor(numbers).detach().clone()


class Transitions(NamedTuple):
    inputs: Tensor  # (n, encoded state + action)
    changes: Tensor  # (n, the plant's entries of the state)
    states: Tensor  # (n, state): where each transition began

    def only(self, rows: Rows) -> Transitions:
        return Transitions(*(each[rows] for each in self))


def transitions(
    episodes: Sequence[Episode], coordinates: Coordinates, delay: float | None = 0
) -> Transitions:
    """Every step of every episode. None spans two episodes, or the jump of a wrapped angle.

    Each state ends with its memory. Before an episode, the moves and the actions count as 0.
    """
    states, changes = [], []
    for episode in episodes:
        visited, steps = coordinates.states(episode.observations), len(episode)
        changes.append(visited.diff(dim=0))
        for i in coordinates.turning:
            # An angle that covers more than one turn is not wrapped, and may truly move by over π.
            if visited[:, i].max() - visited[:, i].min() < TURN:
                changes[-1][:, i] = wrap(changes[-1][:, i])
        past = [(changes[-1][:, coordinates.moved], 1)]
        past += [(episode.actions, 1 + k) for k in range(coordinates.earlier_actions(delay))]
        memory = [pad(values, (0, 0, lag, 0))[:steps] for values, lag in past]
        states.append(torch.cat([visited[:-1], *memory], 1))
    before, actions = torch.cat(states), torch.cat([each.actions for each in episodes])
    inputs = torch.cat([coordinates.encode(before), actions], 1)
    return Transitions(inputs, torch.cat(changes), before)


def spread(values: Tensor) -> Tensor:
    """The standard deviation of each column, or a harmless scale where it never changes."""
    sd, size = values.std(0, correction=0), values.abs().amax(0)
    return torch.where(sd > 1e-9 * size, sd, torch.where(size > 0, size, 1.0))
