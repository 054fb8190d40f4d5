"""How a simulation goes on beyond the tree. A policy chooses among `playout.moves[:count]`."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from mbrl.arrays import Floats, policy_matrix
from mbrl.mdp import MDP
from mbrl.randomness import PlainRandom, Random


class Light(NamedTuple):
    """Moves at random."""

    def choose(self, playout: "Playout", state: Any, count: int) -> Any:
        return playout.moves[playout.random.randrange(count)]


class Heavy(NamedTuple):
    """Takes the best immediate reward, less that of the opponent's best reply.

    In a game it wins if it can, and otherwise does not let the opponent win at once.
    """

    def choose(self, playout: "Playout", state: Any, count: int) -> Any:
        simulator, random = playout.simulator, playout.random
        player, best, ties, chosen = simulator.player(state), -np.inf, 0, playout.moves[0]
        for k in range(count):
            after, reward = simulator.step(state, playout.moves[k], random)
            gain = (-reward if player else reward) - self.best_reply(playout, after, 1 - player)
            if gain > best:
                best, ties = gain, 0
            if gain == best:
                ties += 1
                chosen = playout.moves[k] if random.randrange(ties) == 0 else chosen
        return chosen

    def best_reply(self, playout: "Playout", state: Any, opponent: int) -> float:
        count = playout.simulator.fill_moves(state, playout.replies)
        if count == 0 or playout.simulator.player(state) != opponent:
            return 0.0
        best = -np.inf
        for k in range(count):
            reward = playout.simulator.step(state, playout.replies[k], playout.random)[1]
            best = max(best, -reward if opponent else reward)
        return best


class Following(NamedTuple):
    """Follows a policy for an MDP."""

    probabilities: Floats  # (S, A)

    def choose(self, playout: "Playout", state: Any, count: int) -> Any:
        return playout.random.draw(self.probabilities[state])


class Calling:
    """Asks a function of the state and the list of moves."""

    def __init__(self, function: Callable[[Any, list[Any]], Any]) -> None:
        self.function = function

    def choose(self, playout: "Playout", state: Any, count: int) -> Any:
        legal = [playout.moves[k] for k in range(count)]
        move = self.function(playout.simulator.view(state), legal)
        if move not in legal:
            raise ValueError(f"the playout policy's move {move!r} is illegal; it had {legal}")
        return move


def _renumbered(function: Callable[[Any, list[Any]], Any], mdp: MDP) -> Any:
    """The function speaks the environment's numbers, and the search counts from zero."""
    states, first = mdp.numbering.every_state(), mdp.numbering.first_action
    return lambda row, moves: function(states[row], [first + move for move in moves]) - first


def policy_of(playout: Any, problem: Any) -> Any:
    if callable(playout) and isinstance(problem, MDP) and not problem.numbering.from_zero:
        return Calling(_renumbered(playout, problem))
    if callable(playout):
        return Calling(playout)
    if isinstance(playout, str) and playout in ("light", "heavy"):
        return Light() if playout == "light" else Heavy()
    if isinstance(problem, MDP) and not isinstance(playout, str):
        return Following(policy_matrix("playout", playout, problem.allowed))
    raise ValueError(f"playout must be 'light', 'heavy', a function or a policy, not {playout!r}")


class Playout(NamedTuple):
    simulator: Any
    policy: Any
    gamma: float
    random: Random
    moves: Any  # scratch
    replies: Any  # scratch
    played: Any  # by player and move: the last simulation that played it

    @staticmethod
    def create(
        simulator: Any, policy: Any, gamma: float, generator: np.random.Generator, compiled: bool
    ) -> "Playout":
        if not compiled:
            plain: Any = PlainRandom(int(generator.integers(2**62)))
            return Playout(simulator, policy, gamma, plain, {}, {}, defaultdict(int))
        # The spare room keeps one thread's scratch off another's cache lines.
        scratch = np.zeros((4, simulator.width() + 16), dtype=int)
        random = Random.seeded(generator)
        return Playout(simulator, policy, gamma, random, scratch[0], scratch[1], scratch[2:])

    def run(self, state: Any, steps: int, simulation: int) -> float:
        """The discounted return of player 0, over at most this many steps."""
        total, discount = 0.0, 1.0
        for _ in range(steps):
            count = self.simulator.fill_moves(state, self.moves)
            if count == 0:
                break
            move = self.policy.choose(self, state, count)
            self.played[self.simulator.player(state), move] = simulation
            state, reward = self.simulator.step(state, move, self.random)
            total += discount * reward
            discount *= self.gamma
        return total


def play_out(playout: Playout, state: Any, steps: int, times: int) -> float:
    """The mean return of several playouts."""
    total = 0.0
    for _ in range(times):
        total += playout.run(state, steps, 0)
    return total / times


class LeafParallel:
    """Stands in for a playout, and gives the mean of many, run on threads."""

    def __init__(self, own: Playout, playouts: list[Playout], run: Any, times: int) -> None:
        self.simulator, _, self.gamma, self.random, self.moves, _, self.played = own
        self.playouts, self.play_out, self.times = playouts, run, times
        self.pool = ThreadPoolExecutor(len(playouts))

    def run(self, state: Any, steps: int, simulation: int) -> float:
        first, *others = self.playouts
        rest = [self.pool.submit(self.play_out, p, state, steps, self.times) for p in others]
        total = self.play_out(first, state, steps, self.times) + sum(r.result() for r in rest)
        return total / len(self.playouts)
