"""The run that every learner shares: its budget, its callback and its record of episodes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypedDict, TypeVar

import numpy as np

from mbrl.arrays import Floats, Ints, check_count
from mbrl.numbering import Numbering, first_action
from mbrl.randomness import Random, Seed
from mbrl.stepping import Reader, Sampler, Stepper
from mbrl.table import equivalent_table

EPISODES = 1000  # when no budget is given
# A run that is limited only by episodes is refused when one of them lasts this long.
LONGEST_EPISODE = 10_000_000
_BATCH = 1 << 16  # steps between returns to Python, where Ctrl-C is heard


class Diverged(ValueError):
    """What was being learned is no longer finite."""


@dataclass(frozen=True)
class History:
    returns: Floats  # the undiscounted reward of each finished episode
    lengths: Ints
    steps: int  # counts an unfinished last episode too
    numbering: Numbering = field(kw_only=True, repr=False)


Report = TypeVar("Report", bound=History)


class Budget(TypedDict, total=False):
    """The keywords of `interact`, which every learner takes."""

    episodes: int | None
    steps: int | None
    time_limit: int | None
    callback: Callable[[Any], object] | None
    every: int
    seed: Seed


def interact(
    env: Any,
    build: Callable[[Random], Any],
    report: Callable[[Any, dict[str, Any]], Report],
    *,
    read: Reader | None = None,
    revise: Callable[[Any, int], int] | None = None,
    episodes: int | None = None,
    steps: int | None = None,
    time_limit: int | None = None,
    callback: Callable[[Report], object] | None = None,
    every: int = 1,
    seed: Seed = None,
) -> Report:
    """Runs the learner `build(random)` until `episodes` or `steps` are used up.

    `report(learner, fields of History)` makes the result. `callback` gets the result so far after
    `every` episodes, and stops the run by returning True. `time_limit` cuts episodes short, on top
    of the environment's own limit. States are indices, unless `read` makes something else of the
    observations. `revise(learner, steps so far)` does what a learner cannot do in compiled code,
    and says after how many more steps it is due again.
    """
    if episodes is None and steps is None:
        episodes = EPISODES
    most_episodes, most_steps = _limit("episodes", episodes), _limit("steps", steps)
    limit = _limit("time_limit", time_limit)
    generator = np.random.default_rng(seed)
    learner = build(Random.seeded(generator))
    numbering = Numbering(first_action(env)) if read else Numbering.of(env)
    known = None if read else equivalent_table(env)
    runner: Sampler | Stepper
    if known:
        runner = Sampler(known[0], learner, min(limit, known[1]), generator)
    else:
        runner = Stepper(env, learner, limit, generator, read or numbering.row)

    log, due = _Log(numbering), 0 if revise else math.inf
    stride = check_count("every", every) if callback else most_episodes
    while log.episodes < most_episodes and log.steps < most_steps:
        pause = min(most_episodes, log.episodes + stride)
        while log.episodes < pause and log.steps < most_steps:
            if revise and log.steps == due:
                due += revise(learner, log.steps)
            batch = int(min(_BATCH, most_steps - log.steps, due - log.steps))
            returns, lengths = log.room(int(min(batch, pause - log.episodes)))
            finished, taken, running = runner.run(batch, returns, lengths)
            log.episodes += finished
            log.steps += taken
            if running >= LONGEST_EPISODE and steps is None and time_limit is None:
                raise ValueError(
                    f"an episode has not ended after {LONGEST_EPISODE:,} steps; "
                    "give `time_limit` or `steps`"
                )
        answer = callback(report(learner, log.fields())) if callback else None
        if answer is True or answer is np.True_:  # not whatever else a callback happens to return
            break
    return report(learner, log.fields())


def _limit(name: str, value: int | None) -> float:
    return math.inf if value is None else check_count(name, value)


class _Log:
    def __init__(self, numbering: Numbering) -> None:
        self.numbering = numbering
        self.returns, self.lengths = np.zeros(0), np.zeros(0, dtype=np.int64)
        self.episodes = self.steps = 0

    def room(self, episodes: int) -> tuple[Floats, Ints]:
        """Where to write this many more episodes."""
        end = self.episodes + episodes
        if end > len(self.returns):
            self.returns = np.concatenate([self.returns, np.zeros(end)])
            self.lengths = np.concatenate([self.lengths, np.zeros(end, dtype=np.int64)])
        return self.returns[self.episodes : end], self.lengths[self.episodes : end]

    def fields(self) -> dict[str, Any]:
        done = slice(self.episodes)
        episodes = {"returns": self.returns[done], "lengths": self.lengths[done]}
        return {**episodes, "steps": self.steps, "numbering": self.numbering}
