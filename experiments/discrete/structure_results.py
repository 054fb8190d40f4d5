"""The experiments of `results` on machines, found hierarchies, causal models and relations."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd

import mbrl
from envs import discrete
from envs.games import KingRook, KingRookRelations, moves_to_mate
from experiments.discrete.catalogue import TAXI
from experiments.discrete.hierarchies import corridor_machine, taxi_machine
from experiments.discrete.structured import taxi_variables

SEEDS = range(100, 105)
TAXI_OPTIMUM, TAXI_HORIZON = 7.93, 200


def mean_return(mdp: mbrl.MDP, run: mbrl.Result, horizon: int = TAXI_HORIZON) -> float:
    """Of the greedy policy within the horizon, computed exactly."""
    return float(mbrl.receding_horizon(mdp.under(run.policy), horizon).values @ mdp.start)


def steps_to_solve(
    learn: Callable[..., mbrl.Result],
    mdp: mbrl.MDP,
    goal: float,
    horizon: int,
    every: int,
    seed: int,
) -> float:
    """Steps until the greedy policy's exact mean return within the horizon first reaches the goal.

    It is checked after `every` episodes. Infinite after twenty million steps.
    """

    def solved(run: mbrl.Result) -> bool:
        return mean_return(mdp, run, horizon) >= goal

    run = learn(steps=20_000_000, callback=solved, every=every, seed=seed)
    return run.steps if solved(run) else np.inf


def machines(seeds: Iterable[int] = SEEDS, size: int = 25) -> pd.DataFrame:
    """Steps until the greedy policy is within 2% of the optimum, in corridors and on Taxi.

    Each seed has a maze of its own. Both worlds are deterministic, so both learners get α = 1.
    """
    rows = []
    for seed in seeds:
        maze = discrete.Maze(discrete.corridor_map(size, seed), step_reward=-1, goal_reward=0)
        cab = gym.make(TAXI)
        for name, env, machine, every in [
            ("maze", maze, corridor_machine(maze), 2),
            ("Taxi", cab, taxi_machine(cab), 10),
        ]:
            mdp = mbrl.MDP.from_gymnasium(env)
            best = float(mbrl.solve(mdp, 1 - 1e-6, tol=1e-2).values @ mdp.start)
            goal, horizon = best - 0.02 * abs(best), TAXI_HORIZON + int(1.1 * abs(best))
            learners: list[tuple[str, Any, mbrl.MDP]] = [
                ("Q-learning", partial(mbrl.q_learning, env), mdp),
                ("HAMQ", partial(mbrl.hamq, env, machine), mbrl.induced_mdp(mdp, machine)),
            ]
            for method, learn, process in learners:
                learn = partial(learn, gamma=0.999, alpha=1)
                steps = steps_to_solve(learn, process, goal, horizon, every, seed)
                rows.append({"method": f"{name}: {method}", "seed": seed, "steps": steps})
    return pd.DataFrame(rows)


def hexq(seeds: Iterable[int] = SEEDS) -> pd.DataFrame:
    """On Taxi after 300 episodes: whether the exits found are the depots, and the return."""
    rows = []
    for method, rainy in [("dry", False), ("rainy", True)]:
        env: Any = gym.make(TAXI, is_rainy=rainy)
        mdp = mbrl.MDP.from_gymnasium(env)
        best = mbrl.finite_horizon(mdp, TAXI_HORIZON).values[0] @ mdp.start
        for seed in seeds:
            run = mbrl.hexq(env, taxi_variables(env), episodes=300, seed=seed)
            places = [
                dict(zip(run.order, at, strict=False)) for r in run.levels[1] for at, _ in r.exits
            ]
            found = {(at.get("row"), at.get("column")) for at in places} == set(env.unwrapped.locs)
            measures = {"depots": found, "share of optimal": mean_return(mdp, run) / best}
            rows.append({"method": method, "seed": seed, "steps": run.steps, **measures})
    return pd.DataFrame(rows)


def causal(seeds: Iterable[int] = SEEDS) -> pd.DataFrame:
    """Steps until the greedy policy on Taxi is within 2% of the optimum."""
    env = gym.make(TAXI)
    mdp, variables = mbrl.MDP.from_gymnasium(env), taxi_variables(env)
    graph = mbrl.causal_planning(env, variables, steps=30_000, seed=0).graph
    methods: dict[str, Any] = {
        "Causal model, graph given": partial(mbrl.causal_planning, env, variables, graph=graph),
        "Causal model, graph learned": partial(mbrl.causal_planning, env, variables),
        "HEXQ": partial(mbrl.hexq, env, variables),
        "Prioritized sweeping": partial(mbrl.prioritized_sweeping, env),
        "Optimistic prioritized sweeping": partial(
            mbrl.prioritized_sweeping, env, initial=20, planning_steps=1000
        ),
    }
    goal = 0.98 * TAXI_OPTIMUM
    return pd.DataFrame(
        {
            "method": method,
            "seed": seed,
            "steps": steps_to_solve(learn, mdp, goal, TAXI_HORIZON, 1, seed),
        }
        for seed in seeds
        for method, learn in methods.items()
    )


def mates(act: Callable[[int], int], env: KingRook, games: int, seed: int) -> float:
    """The share of games, from random starts, that end in mate."""
    won = 0
    for game in range(games):
        state, over = env.reset(seed=None if game else seed)[0], False
        while not over:
            state, reward, terminated, truncated, _ = env.step(act(state))
            over = terminated or truncated
        won += reward == 1
    return won / games


def king_rook(seeds: Iterable[int] = SEEDS, episodes: int = 50_000) -> pd.DataFrame:
    """The share of mates within 50 moves, after learning against a random king on 8 × 8."""
    rows = []
    for seed in seeds:
        env, large = KingRook(), KingRook(10)
        related = mbrl.relational_q_learning(env, KingRookRelations(), episodes=episodes, seed=seed)
        runs: list[tuple[str, Any, int]] = [("Relational", related, len(related.values))]
        if seed % 5 == 0:  # it takes far longer
            table = mbrl.q_learning(env, gamma=0.9, episodes=episodes, seed=seed)
            runs.append(("Tabular", table, env.allowed[moves_to_mate()[0] > 0].sum()))
        for method, run, values in runs:
            row = {"method": method, "seed": seed, "values": values}
            row["random"] = mates(run.act, env, 2000, seed + 1000)
            row["best"] = mates(run.act, KingRook(defence="best"), 300, seed + 1000)
            if run is related:
                act = related.transfer(large, KingRookRelations(10)).act
                row["10 × 10"] = mates(act, large, 1000, seed + 1000)
            rows.append(row)
    return pd.DataFrame(rows)
