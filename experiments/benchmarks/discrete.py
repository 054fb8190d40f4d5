"""The discrete methods beside their peers, in one process. A ratio is the peer's time over ours."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import gymnasium as gym
import numpy as np
from scipy import sparse, stats
from threadpoolctl import threadpool_limits

import mbrl
from envs import discrete, games
from experiments.benchmarks import discrete_textbook as textbook
from experiments.discrete.catalogue import LEARNERS, TAXI
from experiments.discrete.matches import score, uct_player

Row = dict[str, Any]
GAMES = {"tic_tac_toe": games.tic_tac_toe(), "connect_four": games.connect_four()}


def missing_peers() -> list[str]:
    packages = {"QuantEcon": "quantecon", "OpenSpiel": "pyspiel"}
    return [name for name, module in packages.items() if not find_spec(module)]


def speed() -> Iterator[Row]:
    with threadpool_limits(1):
        if "QuantEcon" not in missing_peers():
            yield from _solvers()
        yield from _learners()
        yield from _searches()


def _row(
    name: str, peer: str, ours: Callable[[], Any], theirs: Callable[[], Any], counted: bool = False
) -> Row:
    """The best of five alternating runs, which also leaves out compilation.

    If `counted`, a run gives how many updates it made, and times are per update.
    """
    best = [math.inf, math.inf]
    for _ in range(5):
        for side, run in enumerate((ours, theirs)):
            start = time.perf_counter()
            work = run()
            best[side] = min(best[side], (time.perf_counter() - start) / (work if counted else 1))
    return {"name": name, "peer": peer, "ratio": best[1] / best[0]}


def random_mdp(states: int, actions: int = 4, successors: int = 5, seed: int = 0) -> mbrl.MDP:
    generator, pairs = np.random.default_rng(seed), states * actions
    probabilities = generator.dirichlet(np.ones(successors), pairs).ravel()
    layout = generator.integers(states, size=pairs * successors), successors * np.arange(pairs + 1)
    transitions = sparse.csr_array((probabilities, *layout), shape=(pairs, states))
    return mbrl.MDP(transitions, generator.random((states, actions)))


def slippery_maze(states: int) -> discrete.Maze:
    return discrete.Maze(discrete.random_map(math.isqrt(states), seed=1), slip=0.2)


def paying_grid(states: int, seed: int = 0) -> mbrl.MDP:
    """A slippery grid with no walls and no end, where every move pays a random reward."""
    side = math.isqrt(states)
    grid = mbrl.MDP.from_gymnasium(discrete.Maze(("S" * side + "\n") * side, slip=0.2))
    return mbrl.MDP(grid.transitions, np.random.default_rng(seed).random(grid.rewards.shape))


def quantecon_problem(mdp: mbrl.MDP, gamma: float) -> Any:
    from quantecon.markov import DiscreteDP

    rows = sparse.csr_matrix(mdp.transitions)[mdp.allowed.ravel()]
    return DiscreteDP(mdp.rewards[mdp.allowed], rows, gamma, *np.nonzero(mdp.allowed))


def _solvers() -> Iterator[Row]:
    maze = mbrl.MDP.from_gymnasium(slippery_maze(22_500))
    for name, mdp, gamma in [
        ("solve: random MDP, 100,000 states", random_mdp(100_000), 0.95),
        ("solve: slippery maze, 22,500 states", maze, 0.99),
        ("solve: grid with random rewards, 22,500 states", paying_grid(22_500), 0.99),
        ("solve: deterministic MDP, 100,000 states", random_mdp(100_000, successors=1), 0.95),
    ]:
        # QuantEcon's values are within ε/2, so this asks both for the same accuracy.
        theirs = partial(quantecon_problem(mdp, gamma).solve, "mpi", epsilon=2e-6, max_iter=10**6)
        ours = partial(mbrl.solve, mdp, gamma, tol=1e-6)
        yield _row(name, "QuantEcon modified policy iteration", ours, theirs)


def _learners() -> Iterator[Row]:
    def updates(learner: Callable[..., mbrl.Result], env: Any, steps: int, **options: Any) -> int:
        settings = {"gamma": textbook.GAMMA, "alpha": textbook.ALPHA, "seed": 0}
        return learner(env, steps=steps, **settings, **options).updates

    taxi = gym.make(TAXI)
    plain = partial(textbook.q_learning, taxi, 10_000)
    ours = partial(updates, mbrl.q_learning, taxi, 1_000_000)
    yield _row("Q-learning: Taxi", "plain loop through Gymnasium", ours, plain, counted=True)

    maze = discrete.dyna_maze(2, 2)
    planners: list[tuple[str, Any, Any]] = [
        ("Dyna-Q", mbrl.dyna_q, textbook.dyna_q),
        ("prioritized sweeping", mbrl.prioritized_sweeping, textbook.prioritized_sweeping),
    ]
    for name, learner, peer in planners:
        ours = partial(updates, learner, maze, 10_000, planning_steps=20)
        theirs = partial(peer, maze, 10_000, planning_steps=20)
        yield _row(f"{name}: maze, per update", "textbook Python", ours, theirs, counted=True)

    opaque: gym.Env[Any, Any] = gym.Wrapper(taxi)  # any unknown wrapper hides the table
    plain = partial(textbook.q_learning, opaque, 10_000)
    for name, learner in LEARNERS.items():
        run = partial(learner, opaque, steps=10_000, seed=0)
        yield _row(f"{name}: Taxi without its table", "plain loop through Gymnasium", run, plain)


def _search(game: games.InARow, simulations: int, workers: int = 1) -> mbrl.Decision:
    return mbrl.UCT(game, workers=workers, seed=0).search(simulations)


def _searches() -> Iterator[Row]:
    for name, game in GAMES.items() if "OpenSpiel" not in missing_peers() else ():
        theirs = partial(_open_spiel_player(name, 20_000, 0), None, [])
        yield _row(f"UCT: {name}", "OpenSpiel C++ MCTS", partial(_search, game, 20_000), theirs)
    search = partial(_search, GAMES["connect_four"], 400_000)
    yield _row("UCT: root parallel on two cores", "one core", partial(search, 2), search)


def _open_spiel_player(name: str, simulations: int, seed: int) -> Callable[[Any, list[int]], int]:
    """Plain UCT, like ours: one random playout a simulation, c = √2, and no solver."""
    import pyspiel

    game, playout = pyspiel.load_game(name), pyspiel.RandomRolloutEvaluator(1, seed)
    bot = pyspiel.MCTSBot(game, playout, math.sqrt(2), simulations, 10_000, False, seed, False)

    def play(_: Any, history: list[int]) -> int:
        state = game.new_initial_state()
        for move in history:
            state.apply_action(move)
        return bot.step(state)

    return play


def strength(matches: int = 400) -> Iterator[Row]:
    """Our mean score against OpenSpiel at equal simulations; each side starts half of the games."""
    if "OpenSpiel" in missing_peers():
        raise ValueError("this needs OpenSpiel, which pip install '.[peers]' adds in a clone")
    for name, simulations in [("tic_tac_toe", 100), ("connect_four", 100), ("connect_four", 1000)]:
        game, scores = GAMES[name], []
        for seed in range(matches):
            players = (
                uct_player(game, simulations, seed),
                _open_spiel_player(name, simulations, seed),
            )
            scores.append(score(game, *players, first=seed % 2 == 0))
        row = {"name": f"{name}, {simulations} simulations", "score": np.mean(scores)}
        yield row | {"standard error": stats.sem(scores)}
