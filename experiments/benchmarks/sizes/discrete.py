"""The functions of `mbrl`. Each row makes an input of some size, and names what is called on it."""

from collections.abc import Callable
from functools import partial
from math import isqrt
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

import mbrl
from envs import discrete, games
from experiments.benchmarks.discrete import paying_grid, random_mdp, slippery_maze
from experiments.benchmarks.sizes.case import Case
from experiments.discrete.catalogue import CARTPOLE_LIMITS, TAXI
from experiments.discrete.hierarchies import doorway_options, taxi_hierarchy, taxi_machine
from experiments.discrete.structured import taxi_variables

read = mbrl.MDP.from_gymnasium
Function = Callable[..., object]


def _name(function: Function, detail: str) -> str:
    return f"mbrl.{function.__qualname__}" + (f" ({detail})" if detail else "")


def _on(function: Function, detail: str, states: int, make: Function, **options: Any) -> Case:
    """Grows the input: `function(make(size))`."""
    return Case(
        _name(function, detail), "states", states, lambda n: partial(function, make(n), **options)
    )


def _for(function: Function, detail: str, keyword: str, usual: int, make: Any, **more: Any) -> Case:
    """Grows the work: `function(*make(), keyword=size)`."""
    return Case(
        _name(function, detail),
        keyword,
        usual,
        lambda n: partial(function, *make(), **{keyword: n}, **more),
    )


def _lake(states: int) -> gym.Env[Any, Any]:
    return gym.make("FrozenLake-v1", desc=generate_random_map(isqrt(states), 0.9, seed=0))


def _maze_mdp(states: int) -> mbrl.MDP:
    return read(slippery_maze(states))


def _define(states: int) -> Callable[[], object]:
    mdp = random_mdp(states)
    return partial(mbrl.MDP, mdp.transitions, mdp.rewards)


def _chain(states: int) -> Callable[[], object]:
    mdp = random_mdp(states, actions=1)
    return partial(mbrl.reward_process, mdp.transitions, mdp.rewards)


_MDPS: dict[str, Callable[[int], mbrl.MDP]] = {
    "random MDP": random_mdp,
    "deterministic MDP": partial(random_mdp, successors=1),
    "maze": _maze_mdp,
    "paying grid": paying_grid,
}
_SOLVERS: list[Function] = [
    mbrl.value_iteration,
    mbrl.policy_iteration,
    mbrl.modified_policy_iteration,
    mbrl.evaluate,
    mbrl.evaluate_iteratively,
]
_EXACT = [
    Case("mbrl.MDP", "states", 10_000, _define),
    Case("mbrl.reward_process", "states", 10_000, _chain),
    _on(read, "maze", 10_000, slippery_maze),
    _on(read, "FrozenLake", 1000, _lake),
    _on(mbrl.MDP.distribution, "", 10_000, random_mdp, steps=100),
    *(_on(mbrl.solve, kind, 5000, make, gamma=0.99) for kind, make in _MDPS.items()),
    _on(mbrl.solve, "maze, γ = 1", 500, _maze_mdp, gamma=1),
    *(_on(f, k, 1000, _MDPS[k], gamma=0.99) for f in _SOLVERS for k in ("random MDP", "maze")),
    _on(mbrl.finite_horizon, "", 2000, random_mdp, horizon=100),
    _on(mbrl.receding_horizon, "", 2000, random_mdp, horizon=100),
    _on(mbrl.average_reward, "", 2000, random_mdp),
]


def _taxi() -> tuple[Any, ...]:
    return (gym.make(TAXI),)


def _rooms_and_options() -> tuple[Any, ...]:
    return (rooms := discrete.four_rooms()), doorway_options(rooms)


def _taxi_with(structure: Function) -> tuple[Any, ...]:
    return (taxi := gym.make(TAXI)), structure(taxi)


def _king_and_rook() -> tuple[Any, ...]:
    return games.KingRook(), games.KingRookRelations()


_LEARNERS: list[Function] = [
    mbrl.q_learning,
    mbrl.sarsa,
    mbrl.expected_sarsa,
    mbrl.double_q_learning,
    mbrl.n_step_sarsa,
    mbrl.tree_backup,
    mbrl.q_sigma,
    mbrl.sarsa_lambda,
    mbrl.watkins_q_lambda,
    mbrl.naive_q_lambda,
    mbrl.peng_q_lambda,
    mbrl.tree_backup_lambda,
    mbrl.monte_carlo,
    mbrl.off_policy_monte_carlo,
    mbrl.dyna_q,
    mbrl.dyna_q_plus,
    mbrl.prioritized_sweeping,
    mbrl.td0,
    mbrl.n_step_td,
    mbrl.td_lambda,
    mbrl.monte_carlo_prediction,
]
_WORLDS: dict[str, Function] = {
    "maze": slippery_maze,
    "wrapped maze": lambda states: gym.Wrapper(slippery_maze(states)),
    "FrozenLake": _lake,
    "random MDP": random_mdp,
}
_TABULAR = [
    *(_for(learner, "Taxi", "steps", 50_000, _taxi, seed=0) for learner in _LEARNERS),
    *(
        _on(learner, f"{kind}, 20,000 steps", 1000, make, steps=20_000, time_limit=100, seed=0)
        for learner in (mbrl.q_learning, mbrl.prioritized_sweeping)
        for kind, make in _WORLDS.items()
    ),
    _for(mbrl.boxes, "", "steps", 2000, lambda: (discrete.boxes_cartpole(),), seed=0),
    _for(mbrl.learn_with_options, "", "steps", 50_000, _rooms_and_options, seed=0),
    _for(mbrl.maxq, "", "steps", 50_000, partial(_taxi_with, taxi_hierarchy), seed=0),
    _for(mbrl.hamq, "", "steps", 50_000, partial(_taxi_with, taxi_machine), seed=0),
    _for(mbrl.hexq, "", "steps", 50_000, partial(_taxi_with, taxi_variables), seed=0),
    _for(mbrl.causal_planning, "", "steps", 2000, partial(_taxi_with, taxi_variables), seed=0),
    _for(mbrl.relational_q_learning, "", "steps", 5000, _king_and_rook, seed=0),
]


def _shape(states: int) -> Callable[[], object]:
    return partial(mbrl.shape, random_mdp(states), np.arange(states), 0.99)


def _subgoal(states: int) -> Callable[[], object]:
    mdp = _maze_mdp(states)
    return partial(mbrl.subgoal_option, mdp, ~mdp.terminal, [0])


def _demonstrate(steps: int) -> Callable[[], Any]:
    generator = np.random.default_rng(0)
    env, teacher = discrete.gridworld(), lambda _: int(generator.integers(4))
    return partial(mbrl.demonstrate, env, teacher, time_limit=steps, seed=0)


def _imitate(steps: int) -> Callable[[], object]:
    return partial(mbrl.q_from_demonstrations, discrete.gridworld(), _demonstrate(steps)(), 0.99)


_ADVICE = [
    Case("mbrl.shape", "states", 10_000, _shape),
    Case("mbrl.subgoal_option", "states", 1000, _subgoal),
    Case("mbrl.demonstrate", "steps", 2000, _demonstrate),
    Case("mbrl.q_from_demonstrations", "steps", 2000, _imitate),
]


def _centres(count: int) -> Any:
    return np.random.default_rng(0).uniform(-CARTPOLE_LIMITS, CARTPOLE_LIMITS, (count, 4))


def _tiles(count: int) -> mbrl.Features:
    return mbrl.tile_coding(-CARTPOLE_LIMITS, CARTPOLE_LIMITS, [3, 3, 3, count // 512])


def _pole_and_tiles() -> tuple[Any, ...]:
    return gym.make("CartPole-v1"), _tiles(5000)


def _learn_with(features: Callable[[int], mbrl.Features], size: int) -> Callable[[], mbrl.Linear]:
    return partial(mbrl.linear_sarsa, gym.make("CartPole-v1"), features(size), steps=2000, seed=0)


def _act_with(features: Callable[[int], mbrl.Features], size: int) -> Callable[[], object]:
    learned, states = _learn_with(features, size)(), _centres(100)
    return lambda: [learned.act(state) for state in states]


_FEATURES: dict[str, tuple[int, Callable[[int], mbrl.Features]]] = {
    "tile_coding": (50_000, _tiles),
    "coarse_coding": (200, lambda n: mbrl.coarse_coding(_centres(n), CARTPOLE_LIMITS)),
    "radial_basis": (200, lambda n: mbrl.radial_basis(_centres(n), CARTPOLE_LIMITS / 3)),
    "soft_aggregation": (200, lambda n: mbrl.soft_aggregation(_centres(n), CARTPOLE_LIMITS / 3)),
    "kanerva_coding": (200, lambda n: mbrl.kanerva_coding(_centres(n), n // 20, CARTPOLE_LIMITS)),
}
_LINEAR = [
    *(
        _for(learner, "CartPole", "steps", 2000, _pole_and_tiles, seed=0)
        for learner in (mbrl.linear_sarsa, mbrl.linear_td, mbrl.reinforce)
    ),
    *(
        Case(f"mbrl.{name} ({use})", "features", usual, partial(prepare, features))
        for name, (usual, features) in _FEATURES.items()
        for use, prepare in [("2,000 steps", _learn_with), ("100 actions", _act_with)]
    ),
]


def _search(detail: str, usual: int, make: Function, **options: Any) -> Case:
    def prepare(simulations: int) -> Callable[[], object]:
        problem = make()
        return lambda: mbrl.UCT(problem, seed=0, **options).search(simulations)

    return Case(f"mbrl.UCT ({detail})", "simulations", usual, prepare)


_SEARCH = [
    _search("connect four", 10_000, games.connect_four),
    _search("heavy playouts", 2000, games.connect_four, playout="heavy"),
    _search("RAVE", 10_000, games.connect_four, rave=100),
    _search("playout function", 200, games.connect_four, playout=lambda _, moves: moves[0]),
    _search("FrozenLake", 10_000, lambda: read(_lake(64)), state=0, gamma=0.95),
    _for(mbrl.rollout_plan, "", "playouts", 1000, lambda: (games.connect_four(),), seed=0),
]


def _pomdp(states: int) -> mbrl.POMDP:
    generator = np.random.default_rng(0)
    transitions = generator.dirichlet(np.full(states, 1 / states), (states, 3))
    observations = generator.dirichlet(np.ones(3), (3, states))
    return mbrl.POMDP(transitions, observations, generator.normal(size=(states, 3)))


def _tiger() -> tuple[Any, ...]:
    return (mbrl.POMDP(*discrete.tiger()),)


_UNCERTAINTY = [
    _for(mbrl.exact_pomdp, "tiger", "horizon", 4, _tiger, gamma=0.95),
    _for(mbrl.point_based_pomdp, "", "beliefs", 50, lambda: (_pomdp(10),), gamma=0.9, seed=0),
    _on(mbrl.point_based_pomdp, "200 beliefs", 10, _pomdp, gamma=0.9, seed=0),
]

CASES: list[Case] = [*_EXACT, *_TABULAR, *_ADVICE, *_LINEAR, *_SEARCH, *_UNCERTAINTY]
