import functools
import re

import gymnasium as gym
import numba
import numpy as np
import pytest

import mbrl
from envs.games import connect_four, in_a_row, tic_tac_toe
from experiments.discrete.matches import score, uct_player
from mbrl import compiling
from mbrl.randomness import Random
from mbrl.search.forest import Forest
from mbrl.search.tree import ROOT, Tree

GAME = tic_tac_toe()


class Nim:
    """Take one to three stones; whoever takes the last wins. Moves are strings."""

    def start(self):
        return 10, 0

    def player(self, state):
        return state[1]

    def moves(self, state):
        return ["|" * k for k in (1, 2, 3) if k <= state[0]]

    def play(self, state, move):
        return state[0] - len(move), 1 - state[1]

    def payoff(self, state):
        return 1 if state[1] else -1


def after(game, moves):
    return functools.reduce(game.play, moves, game.start())


@functools.cache
def minimax(state):
    values = [minimax(GAME.play(state, move)) for move in GAME.moves(state)]
    return (min if GAME.player(state) else max)(values) if values else GAME.payoff(state)


@pytest.mark.parametrize("seat", [0, 1])
def test_no_opponent_beats_it_at_tic_tac_toe(seat):
    @functools.cache
    def worst(state):
        moves = GAME.moves(state)
        if moves and GAME.player(state) == seat:
            moves = [mbrl.UCT(GAME, state, seed=0).search(10_000).move]
        payoff = GAME.payoff(state) * (1 - 2 * seat)
        return min((worst(GAME.play(state, move)) for move in moves), default=payoff)

    assert minimax(GAME.start()) == 0
    assert worst(GAME.start()) == 0


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"playout": "heavy"},
        {"playout": lambda state, moves: moves[-1]},
        {"rave": 100},
        {"max_nodes": 200},
        {"workers": 2, "parallel": "root"},
        {"workers": 2, "parallel": "tree"},
        {"workers": 2, "parallel": "leaf", "leaf_playouts": 2},
    ],
)
def test_every_variant_finds_the_only_good_move(options):
    game = connect_four()
    block = mbrl.UCT(game, after(game, [0, 6, 0, 6, 0]), seed=0, **options).search(1500)
    assert (block.move, block.simulations) == (0, 1500)
    assert mbrl.UCT(Nim(), (6, 1), seed=0, **options).search(500).move == "||"


@pytest.mark.parametrize("options", [{"playout": "heavy"}, {"rave": 100, "exploration": 0.35}])
def test_heavy_playouts_and_rave_beat_plain_search(options):
    game = in_a_row(6, 6, 4)
    players = [
        (uct_player(game, 300, s, **options), uct_player(game, 300, 99 + s)) for s in range(40)
    ]
    assert np.mean([score(game, *pair, first=k % 2) for k, pair in enumerate(players)]) > 0.65


def test_unvisited_moves_come_first():
    assert set(mbrl.UCT(GAME, seed=0).search(9).visits.values()) == {1}


@pytest.mark.parametrize("game", [GAME, Nim()])
def test_the_tree_is_kept(game):
    search = mbrl.UCT(game, seed=0)
    search.search(200)
    first = search.search(800)
    assert sum(first.visits.values()) == 1000
    search.advance(first.move)
    assert search.state == game.play(game.start(), first.move)
    # One of the earlier visits only played out from the new root.
    assert sum(search.search(100).visits.values()) == first.visits[first.move] - 1 + 100


def test_the_clock_stops_a_search():
    assert mbrl.UCT(GAME).search(seconds=0).simulations == 1
    assert mbrl.UCT(connect_four(), workers=2).search(10**7, seconds=0.02).simulations < 10**6


def test_threads_link_and_reach_nodes_in_order():
    """Plain stores and loads are in order on x86 but not on ARM, so read the compiler's output."""

    def grow(tree, moves, random):
        tree.expand(ROOT, moves, 2, random)
        return tree.outcome(tree.select(ROOT, 1.0, 0.0), 5)

    forest = Forest(1, shared=True, compiled=True, max_nodes=10)
    forest.make_room(5)
    arguments = forest.trees[0], np.arange(2), Random.seeded(0)
    for part in (Tree, Random):
        compiling._expose_methods(part)
    compiled = numba.njit(grow)
    assert forest.trees[0].label[compiled(*arguments)] == 5
    code = compiled.inspect_llvm(compiled.signatures[0])
    assert len(re.findall(r"store atomic i32 .* release", code)) >= 2
    assert len(re.findall(r"load atomic i32.* acquire", code)) >= 3


def test_a_search_reacts_to_chance():
    """A safe 0.6, or a coin toss that is worth 1 to whoever looks before calling it."""
    transitions = np.zeros((4, 2, 4))
    transitions[..., 3] = 1
    transitions[0, 1] = [0, 0.5, 0.5, 0]
    mdp = mbrl.MDP(transitions, [[0.6, 0], [1, 0], [0, 1], [0, 0]], terminal=[3])
    search = mbrl.UCT(mdp, 0, gamma=0.9, seed=0)
    decision = search.search(5000)
    assert (decision.move, decision.values[1]) == (1, pytest.approx(0.9, abs=0.02))
    search.advance(1, next_state=2)
    assert search.search(1).visits[1] > 1000
    assert mbrl.rollout_plan(mdp, 0, seed=0).move == 0


def test_rollouts_estimate_the_action_values_of_their_policy():
    mdp = mbrl.MDP.from_gymnasium(gym.make("FrozenLake-v1"))
    best = mbrl.solve(mdp, 0.95)
    plan = mbrl.rollout_plan(mdp, 9, playouts=30_000, gamma=0.95, playout=best.policy, seed=0)
    assert set(plan.visits.values()) == {30_000}
    exact = mdp.action_values(best.values, 0.95)[9]
    assert list(plan.values.values()) == pytest.approx(exact, abs=0.01)
    assert plan.move == best.policy[9]


def test_bad_input():
    for game, over in [(GAME, after(GAME, [0, 3, 1, 4, 2])), (Nim(), (0, 0))]:
        with pytest.raises(ValueError, match="is over"):
            mbrl.UCT(game, over).search(10)
        with pytest.raises(ValueError, match="move 9 is illegal"):
            mbrl.UCT(game).advance(9)
        with pytest.raises(ValueError, match="move 9 is illegal"):
            mbrl.UCT(game, playout=lambda state, moves: 9).search(10)
    in_place = Nim()
    in_place.play = lambda state, move: state
    with pytest.raises(ValueError, match="must return a new state"):
        mbrl.UCT(in_place).search(10)
    with pytest.raises(ValueError, match="how long"):
        mbrl.UCT(GAME).search()
    with pytest.raises(ValueError, match="no method player"):
        mbrl.UCT("chess")
