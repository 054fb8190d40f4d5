"""An environment's outcomes as flat arrays, and when sampling them is the same as stepping it."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from mbrl.arrays import SUM_TOLERANCE, Bools, Floats, Ints, distributions
from mbrl.numbering import Numbering, count
from mbrl.randomness import Random

MOST_PAIRS = 2**31  # of states and actions, in a table of values
_TOY_TEXT = CliffWalkingEnv, FrozenLakeEnv, TaxiEnv
_ONLY_WATCH = (
    gym.Wrapper,
    TimeLimit,
    OrderEnforcing,
    PassiveEnvChecker,
    gym.wrappers.RecordEpisodeStatistics,
    gym.wrappers.RecordVideo,
    gym.wrappers.RenderCollection,
    gym.wrappers.HumanRendering,
)


class Table(NamedTuple):
    """The outcomes of action a in state s are the entries `offsets[s·A + a]` up to the next."""

    offsets: Ints
    probability: Floats
    next_state: Ints
    reward: Floats
    terminated: Bools
    allowed: Bools  # (S, A)
    start: Floats  # (S,)

    def sample(self, state: int, action: int, random: Random) -> tuple[int, float, bool]:
        """The next state, the reward, and whether the episode ends."""
        if not self.allowed[state, action]:
            raise ValueError("the policy chose an action that is not allowed")
        pair = state * self.allowed.shape[1] + action
        outcome, end = int(self.offsets[pair]), int(self.offsets[pair + 1])
        if end - outcome > 1:
            outcome += random.draw(self.probability[outcome:end])
        return np.int64(self.next_state[outcome]), self.reward[outcome], self.terminated[outcome]  # type: ignore[return-value]

    def check(self, terminal: Bools) -> "Table":
        """Refuses a table that is not a Markov decision process, naming the state at fault."""
        states, actions = self.allowed.shape

        def refuse(pair: Any, problem: str) -> None:
            raise ValueError(f"state {pair // actions}, action {pair % actions}: {problem}")

        for wrong, values, problem in [
            (~(self.probability >= 0), self.probability, "a probability is {}"),
            (~np.isfinite(self.reward), self.reward, "a reward is {}"),
            (
                (self.next_state < 0) | (self.next_state >= states),
                self.next_state,
                f"next state {{}} is not one of the {states} states",
            ),
        ]:
            if wrong.any():
                outcome = wrong.argmax()
                pair = np.searchsorted(self.offsets, outcome, side="right") - 1
                refuse(pair, problem.format(values[outcome]))
        sums = self.per_pair(self.probability).ravel()
        wrong = self.allowed.ravel() & (abs(sums - 1) > SUM_TOLERANCE)
        if wrong.any():
            refuse(wrong.argmax(), f"probabilities sum to {sums[wrong.argmax()]:.9g}, not 1")
        _check_actions(self.allowed | terminal[:, None])
        return self

    def per_pair(self, values: Floats) -> Floats:
        """Sums a value of each outcome into shape (S, A)."""
        filled = self.offsets[1:] > self.offsets[:-1]
        if filled.all():
            return np.add.reduceat(values, self.offsets[:-1]).reshape(self.allowed.shape)
        sums = np.zeros(self.allowed.size)
        sums[filled] = np.add.reduceat(values, self.offsets[:-1][filled])
        return sums.reshape(self.allowed.shape)

    def terminal(self) -> Bools:
        """The states in which episodes end, and in which none starts or goes on."""
        possible = (self.probability > 0) & (self.next_state < len(self.start))
        terminal = np.zeros(len(self.start), dtype=bool)
        terminal[self.next_state[possible & self.terminated]] = True
        terminal[self.next_state[possible & ~self.terminated]] = False
        return terminal & (self.start == 0)


def sizes(env: Any) -> tuple[int, int]:
    """The numbers of states and actions of an MDP, or of an environment with Discrete spaces."""
    states = Numbering.of(env).states
    if not isinstance(env, gym.Env):
        return states, env.allowed.shape[1]
    if states * (actions := count("action", env.action_space)) > MOST_PAIRS:
        raise ValueError(
            f"{states:,} states and {actions} actions make over {MOST_PAIRS:,} values, the limit"
        )
    return states, actions


def allowed_actions(env: Any) -> Bools:
    """The mask (S, A) that the environment offers as `allowed`; without one, every action."""
    shape = sizes(env)
    if not isinstance(env, gym.Env):
        return env.allowed
    if not env.has_wrapper_attr("allowed"):
        return np.ones(shape, dtype=bool)
    allowed = np.array(env.get_wrapper_attr("allowed"), dtype=bool, order="C")
    if allowed.shape != shape and allowed.all():  # a wrapper changed the spaces
        return np.ones(shape, dtype=bool)
    if allowed.shape != shape:
        raise ValueError(f"the environment's `allowed` has shape {allowed.shape}, not {shape}")
    _check_actions(allowed)
    return allowed


def _check_actions(allowed: Bools) -> None:
    has_action = allowed.any(axis=1)
    if not has_action.all():
        raise ValueError(f"state {has_action.argmin()} has no action")


def read_table(env: Any) -> Table:
    """The table beneath any wrappers: arrays (S, A, K) in `outcomes`, or else toy-text's `P`."""
    base = env.unwrapped
    states, actions = sizes(base)
    if hasattr(type(base), "samples_outcomes"):
        columns = base.outcomes
        offsets = np.arange(states * actions + 1) * columns[0].shape[2]
        allowed = allowed_actions(base)
    elif hasattr(base, "P"):
        rows = _listed_outcomes(base.P, numbering := Numbering.of(base), actions)
        outcomes = [outcome for row in rows for outcome in row]
        if not numbering.from_zero:
            outcomes = [(p, numbering.row(state), *rest) for p, state, *rest in outcomes]
        columns = np.array(outcomes, dtype=float).T
        offsets = np.cumsum([0, *map(len, rows)])
        allowed = (np.diff(offsets) > 0).reshape(states, actions)
    else:
        raise ValueError(f"{base} has no table of transitions (`P`)")
    start = getattr(base, "initial_state_distrib", np.full(states, 1 / states))
    start = distributions("the start distribution", start, (states,))
    probability, next_state, reward, terminated = (
        np.require(column, kind, ["C", "W"]).ravel()
        for column, kind in zip(columns, (float, np.int32, float, bool), strict=True)
    )
    table = Table(offsets, probability, next_state, reward, terminated, allowed, start)
    return table.check(table.terminal())


def _listed_outcomes(table: Any, numbering: Numbering, actions: int) -> list[Any]:
    """The entries `table[state][action]`, whose keys are the environment's own numbers."""
    numbers = range(numbering.first_action, numbering.first_action + actions)
    rows = []
    for state in numbering.every_state():
        listed = state in table if isinstance(table, dict) else numbering.firsts == (0,)
        row = table[state] if listed else None
        if row is not None and not isinstance(row, dict):
            row = dict(enumerate(row))
        if row is None or not (numbering.first_action == 0 or all(key in numbers for key in row)):
            raise ValueError(
                f"`P` must have the state {state} as a key, and under it the actions from "
                f"{numbers[0]} to {numbers[-1]}"
            )
        rows += [row.get(action, ()) for action in numbers]
    return rows


def check_table_holds(env: Any) -> None:
    """Refuses an environment whose steps may differ from the table beneath it."""
    while isinstance(env, gym.Wrapper):
        if "step" in vars(env) or _owner(env, "step") not in _ONLY_WATCH:
            raise ValueError(
                f"{type(env).__name__} may change what a step does, which the table would not "
                "show; pass env.unwrapped to get the process without it"
            )
        env = env.env
    if getattr(env, "fickle_passenger", False):
        raise ValueError("Taxi's table does not show a fickle passenger's changes of mind")
    inherited = isinstance(env, _TOY_TEXT) or hasattr(env, "samples_outcomes")
    overridden = "step" in vars(env) or (inherited and not _only_samples(_owner(env, "step")))
    if overridden and not getattr(env, "table_holds", False):
        raise ValueError(
            f"{type(env).__name__} overrides `step`, which its table would not show; "
            "set `table_holds = True` on it if the table is still right"
        )


def equivalent_table(env: Any) -> tuple[Table, float] | None:
    """A table and a time limit, if sampling them is known to be the same process as stepping."""
    if not isinstance(env, gym.Env):
        return env if isinstance(env, Table) else env.table(), np.inf
    if not Numbering.of(env).from_zero:
        return None
    limit = np.inf
    while isinstance(env, gym.Wrapper):
        if type(env) not in (TimeLimit, OrderEnforcing, PassiveEnvChecker) or _patched(env):
            return None
        if isinstance(env, TimeLimit):
            limit = min(limit, env._max_episode_steps)
        env = env.env
    if _patched(env) or env.render_mode == "human" or getattr(env, "fickle_passenger", False):
        return None
    # A subclass that overrides either method may do anything.
    if not all(_only_samples(_owner(env, name)) for name in ("step", "reset")):
        return None
    table = read_table(env)
    return (table, limit) if np.array_equal(table.allowed, allowed_actions(env)) else None


def _owner(env: gym.Env[Any, Any], method: str) -> type:
    return next(cls for cls in type(env).__mro__ if method in vars(cls))


def _only_samples(cls: type) -> bool:
    return cls in _TOY_TEXT or "samples_outcomes" in vars(cls)


def _patched(env: gym.Env[Any, Any]) -> bool:
    return "step" in vars(env) or "reset" in vars(env)
