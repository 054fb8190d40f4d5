import pytest

from envs.games import KingRook, KingRookRelations, moves_to_mate
from envs.games.king_rook import after_white, pieces_of, position_of, possible


def position(king, rook, black):
    return position_of(
        8, [8 * (int(at[1]) - 1) + "abcdefgh".index(at[0]) for at in (king, rook, black)]
    )


def test_the_known_counts():
    white, black = moves_to_mate(8)
    won = white[white > 0]
    assert (len(won), (won == 1).sum(), won.max(), (won == 16).sum()) == (175_168, 1512, 16, 916)
    assert won.mean() == pytest.approx(9.8648, abs=5e-5)
    assert (black == 0).sum() == 216
    assert sum(possible(8, pieces_of(8, number)) for number in range(8**6)) == 223_944
    assert KingRook().allowed.sum(axis=1).max() == 22


def test_best_play_on_both_sides_takes_as_long_as_the_table_says():
    env, relations, (white, black) = KingRook(5, "best"), KingRookRelations(5), moves_to_mate(5)
    for seed in range(20):
        state, over = env.reset(seed=seed)[0], False
        expected = white[state]
        while not over:
            left = {
                action: black[position_of(5, after_white(5, pieces_of(5, state), action))]
                for action in range(env.action_space.n)
                if relations.legal(state, action)
            }
            state, reward, over, _, _ = env.step(
                min((a for a in left if left[a] >= 0), key=left.get)
            )
        assert (reward, env.played) == (1, expected)


@pytest.mark.parametrize(
    ("squares", "action", "reward"),
    [
        (("e6", "a1", "e8"), 8 + 6, 1),  # Ra8 mates
        (("c6", "b1", "a8"), 8 + 5, -1),  # Rb7 stalemates
        (("a1", "d1", "e8"), 8 + 5, -1),  # the king takes the rook on d7
    ],
)
def test_endings(squares, action, reward):
    env = KingRook(defence="best")
    env.state = position(*squares)
    assert env.step(action)[1:3] == (reward, True)


def test_relations():
    state, relations = position("e6", "a7", "e8"), KingRookRelations()
    assert tuple(relations.before(state)) == (False, True, True, True, True)
    holding = [name for name, holds in relations.after(state, 8)._asdict().items() if holds]
    assert holding == ["kings_in_opposition", "black_has_more_room", "check", "black_cannot_move"]


def test_bad_input():
    env = KingRook()
    env.state = position("e6", "a7", "e8")
    with pytest.raises(ValueError, match="action 0 is illegal"):
        env.step(0)
    with pytest.raises(ValueError, match="size of 3 to 16"):
        KingRook(40, "best")
