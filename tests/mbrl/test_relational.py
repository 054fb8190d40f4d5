import pytest

import mbrl
from envs import discrete
from envs.games import KingRook, KingRookRelations
from experiments.discrete.structure_results import mates


def test_few_values_mate_a_random_king_on_any_board():
    result = mbrl.relational_q_learning(KingRook(), KingRookRelations(), episodes=20_000, seed=0)
    assert 100 * len(result.values) < 175_168
    assert mates(result.act, KingRook(), 300, seed=1) >= 0.99
    large = KingRook(10)
    assert mates(result.transfer(large, KingRookRelations(10)).act, large, 100, seed=1) >= 0.95


class Walk:
    """Describes the random walk so fully that the values must be the exact ones."""

    def legal(self, state, action):
        return True

    def before(self, state):
        return tuple(state == k for k in range(1, 6))

    def after(self, state, action):
        return (action == 1,)


def test_a_full_description_learns_the_optimal_values():
    env, anywhere = discrete.random_walk(), mbrl.epsilon_greedy(1)
    result = mbrl.relational_q_learning(
        env, Walk(), alpha=0.5, exploration=anywhere, episodes=300, seed=0
    )
    right = [result.values[Walk().before(state), (True,)] for state in range(1, 6)]
    assert right == pytest.approx([0.9**4, 0.9**3, 0.9**2, 0.9, 1], abs=1e-6)
    assert result.act(2) == 1


@pytest.mark.parametrize(
    ("method", "replacement", "message"),
    [
        ("before", lambda state: (state,), "tuples of True and False"),
        ("before", lambda state: (True,) * 62, "62 relations"),
        ("before", lambda state: (True,) * state, "always of the same length"),
        ("legal", lambda state, action: False, "no legal action"),
    ],
)
def test_a_bad_domain_says_why(method, replacement, message):
    setattr(domain := Walk(), method, replacement)
    with pytest.raises(ValueError, match=message):
        mbrl.relational_q_learning(discrete.random_walk(), domain, seed=0)
