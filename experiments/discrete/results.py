"""The experiments behind the manual's learning figures, each a table with a row for each run.

`python -m experiments.discrete.results NAME...` sums them up. Defaults were chosen on seeds below
100, and these use seeds from 100 on.
"""

import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd

import mbrl
from envs import discrete
from experiments.discrete import structure_results
from experiments.discrete.catalogue import CARTPOLE_LIMITS, TAXI
from experiments.discrete.hierarchies import doorway_options, taxi_hierarchy

SEEDS = range(100, 120)


def _table(
    methods: Mapping[str, Callable[..., Any]],
    seeds: Iterable[int],
    measure: Callable[[Any], dict[str, Any]],
) -> pd.DataFrame:
    return pd.DataFrame(
        {"method": method, "seed": seed, **measure(run(seed=seed))}
        for seed in seeds
        for method, run in methods.items()
    )


def frozen_lake(seeds: Iterable[int] = SEEDS, episodes: int = 2000) -> pd.DataFrame:
    """The exact value of the greedy policy on slippery ice, with default settings."""
    env = gym.make("FrozenLake-v1")
    mdp = mbrl.MDP.from_gymnasium(env)

    def share(learner: Callable[..., mbrl.Result], gamma: float, seed: int) -> float:
        policy = learner(env, gamma=gamma, episodes=episodes, seed=seed).policy
        return mbrl.evaluate(mdp, policy, gamma=gamma)[0] / mbrl.solve(mdp, gamma).values[0]

    learners: list[Any] = [mbrl.dyna_q, mbrl.prioritized_sweeping]
    methods = {f"{f.__name__}, γ {g}": partial(share, f, g) for f in learners for g in (0.95, 0.99)}
    return _table(methods, seeds, lambda value: {"share of optimal": value})


def boxes(seeds: Iterable[int] = range(100, 110), seconds: float = 3600) -> pd.DataFrame:
    """Trials until the pole first stays up this long; infinite after three million steps."""

    def balanced(run: mbrl.Result) -> bool:
        return run.lengths[-1] == round(seconds / 0.02)

    env = discrete.boxes_cartpole(seconds)
    learn = partial(mbrl.boxes, env, steps=3_000_000, callback=balanced)
    return _table(
        {"BOXES": learn}, seeds, lambda r: {"trials": len(r.lengths) if balanced(r) else np.inf}
    )


def mountain_car(seeds: Iterable[int] = SEEDS) -> pd.DataFrame:
    """The mean return of episodes 401 to 500."""
    env: Any = gym.make("MountainCar-v0")
    tiles = mbrl.tile_coding(env.observation_space.low, env.observation_space.high)
    learn = partial(mbrl.linear_sarsa, env, tiles, episodes=500)
    return _table({"SARSA(λ)": learn}, seeds, lambda run: {"return": run.returns[-100:].mean()})


def cart_pole(seeds: Iterable[int] = SEEDS) -> pd.DataFrame:
    """Episodes until the last hundred average 475; infinite after 3,000."""

    def solved(run: mbrl.History) -> bool:
        return run.returns[-100:].sum() >= 47_500

    tiles = mbrl.tile_coding(-CARTPOLE_LIMITS, CARTPOLE_LIMITS, tiles=4)
    learn = partial(mbrl.reinforce, gym.make("CartPole-v1"), tiles, episodes=3000, callback=solved)
    return _table(
        {"REINFORCE": learn}, seeds, lambda r: {"episodes": len(r.returns) if solved(r) else np.inf}
    )


def taxi(seeds: Iterable[int] = SEEDS) -> pd.DataFrame:
    """The exact mean return of the greedy policy after 5,000 episodes."""
    env = gym.make(TAXI)
    mdp = mbrl.MDP.from_gymnasium(env)
    return _table(
        {"MAXQ": partial(mbrl.maxq, env, taxi_hierarchy(env), episodes=5000)},
        seeds,
        lambda run: {
            "return": mbrl.receding_horizon(mdp.under(run.policy), 200).values @ mdp.start
        },
    )


def four_rooms(seeds: Iterable[int] = SEEDS) -> pd.DataFrame:
    """The steps that the first hundred episodes take."""
    env, settings = discrete.four_rooms(), {"gamma": 0.9, "episodes": 100}
    with_options = partial(mbrl.learn_with_options, env, doorway_options(env))
    learners: dict[str, Any] = {
        "Q-learning": partial(mbrl.q_learning, env),
        "SMDP": partial(with_options, intra_option=False),
        "Intra-option": with_options,
    }
    methods = {name: partial(learner, **settings) for name, learner in learners.items()}
    return _table(methods, seeds, lambda run: {"steps": run.steps})


def added_knowledge(seeds: Iterable[int] = SEEDS) -> pd.DataFrame:
    """The steps that fifty episodes of Q-learning take in the Dyna maze.

    The potential is the value that the maze would have without walls. The demonstration is one
    episode by a teacher who moves at random half of the time.
    """
    env, gamma = discrete.dyna_maze(), 0.95
    cells = np.indices(env.cells.shape).reshape(2, -1).T
    potential = gamma ** (abs(cells - np.argwhere(env.cells == "G")).sum(axis=1) - 1.0)
    best = mbrl.solve(mbrl.MDP.from_gymnasium(env), gamma).policy
    learn = partial(mbrl.q_learning, env, gamma=gamma, alpha=0.5, episodes=50)

    def taught(seed: int) -> mbrl.Result:
        generator = np.random.default_rng(seed)
        trace = mbrl.demonstrate(env, lambda s: generator.choice([best[s], generator.integers(4)]))
        return learn(initial=mbrl.q_from_demonstrations(env, trace, gamma), seed=seed)

    shaped = partial(learn, potential=potential)
    methods: dict[str, Any] = {"Q-learning": learn, "Shaping": shaped, "Demonstration": taught}
    return _table(methods, seeds, lambda run: {"steps": run.steps})


if __name__ == "__main__":
    known: list[Any] = [
        frozen_lake,
        boxes,
        mountain_car,
        cart_pole,
        taxi,
        four_rooms,
        added_knowledge,
        structure_results.machines,
        structure_results.hexq,
        structure_results.causal,
        structure_results.king_rook,
    ]
    experiments = {experiment.__name__: experiment for experiment in known}
    if not sys.argv[1:] or set(sys.argv[1:]) - set(experiments):
        sys.exit(f"Name some of: {' '.join(experiments)}")
    for name in sys.argv[1:]:
        runs = experiments[name]().drop(columns="seed").groupby("method", sort=False)
        print(runs.agg(["count", "mean", "median", "min", "max"]).to_string())
