"""The chess ending of king and rook against king, on a square board of any size.

A square is rank · size + file. A position is (king · size² + rook) · size² + Black's king. Actions
0 to 7 move White's king one square. The others move the rook: up, right, down and then left, each
by 1 to size − 1 squares.
"""

import functools
from typing import Any, Literal

import gymnasium as gym
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from envs.compiling import kernel

STEPS = ((1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1))  # rank and file
OFF = -1  # no square
NO_MATE = -1  # in a table of distances: the position is drawn, or else illegal
LARGEST_TABLE = 16  # of a board whose positions can all be listed
Pieces = tuple[int, int, int]  # the squares of White's king, the rook and Black's king


@register_jitable
def pieces_of(size: int, position: int) -> Pieces:
    squares = size * size
    return position // (squares * squares), position // squares % squares, position % squares


@register_jitable
def position_of(size: int, pieces: Pieces) -> int:
    return (pieces[0] * size * size + pieces[1]) * size * size + pieces[2]


@register_jitable
def gaps(size: int, first: int, second: int) -> tuple[int, int]:
    """The ranks and the files from one square to another."""
    return abs(first // size - second // size), abs(first % size - second % size)


@register_jitable
def touches(size: int, first: int, second: int) -> bool:
    return max(gaps(size, first, second)) <= 1


@register_jitable
def _shifted(size: int, square: int, direction: int, distance: int) -> int:
    rank = square // size + STEPS[direction][0] * distance
    file = square % size + STEPS[direction][1] * distance
    return rank * size + file if 0 <= rank < size and 0 <= file < size else OFF


@register_jitable
def _in_the_way(size: int, square: int, start: int, end: int) -> bool:
    """Whether the square is on the rank or file from `start` to `end`."""
    in_line = start // size == end // size or square % size == end % size
    return in_line and min(start, end) <= square <= max(start, end)


@register_jitable
def in_check(size: int, pieces: Pieces) -> bool:
    king, rook, black = pieces
    aligned = rook != black and min(gaps(size, rook, black)) == 0
    return aligned and not _in_the_way(size, king, rook, black)


@register_jitable
def possible(size: int, pieces: Pieces) -> bool:
    """Whether it is a legal position with Black to move."""
    king, rook, black = pieces
    return min(pieces) != OFF and rook != king and rook != black and not touches(size, king, black)


@register_jitable
def after_white(size: int, pieces: Pieces, action: int) -> Pieces:
    """The pieces after White's move, which is legal if they are `possible`."""
    king, rook, black = pieces
    if action < len(STEPS):
        return _shifted(size, king, action, 1), rook, black
    direction, distance = divmod(action - len(STEPS), size - 1)
    arrival = _shifted(size, rook, direction, distance + 1)
    blocked = _in_the_way(size, king, rook, arrival) or _in_the_way(size, black, rook, arrival)
    return king, OFF if blocked else arrival, black


@register_jitable
def reply(size: int, pieces: Pieces, direction: int) -> int:
    """The square that Black's king goes to, which may be the rook's; OFF if that is illegal."""
    king, rook, black = pieces
    square = _shifted(size, black, direction, 1)
    illegal = square == OFF or touches(size, king, square) or in_check(size, (king, rook, square))
    return OFF if illegal else square


@register_jitable
def cannot_move(size: int, pieces: Pieces) -> bool:
    """Whether Black is mated or stalemated."""
    direction = 0
    while direction < len(STEPS) and reply(size, pieces, direction) == OFF:
        direction += 1
    return direction == len(STEPS)


@register_jitable
def action_count(size: int) -> int:
    return len(STEPS) + 4 * (size - 1)


@register_jitable
def _loses(size: int, pieces: Pieces, white: NDArray[np.int16], moves: int) -> bool:
    """Whether Black is mated, or has only replies after which White mates within so many moves."""
    if not possible(size, pieces):
        return False
    for direction in range(len(STEPS)):
        after = pieces[0], pieces[1], reply(size, pieces, direction)
        if after[2] != OFF and not 0 < white[position_of(size, after)] <= moves:
            return False
    return in_check(size, pieces) or not cannot_move(size, pieces)


@kernel
def _retrograde(size: int, white: NDArray[np.int16], black: NDArray[np.int16]) -> None:
    """Works back from the mates. White's moves can be undone by the very same moves."""
    moves, grew = 0, True
    while grew:
        grew = False
        for position in range(len(black)):
            pieces = pieces_of(size, position)
            if black[position] == NO_MATE and _loses(size, pieces, white, moves):
                black[position], grew = moves, True
                for action in range(action_count(size)):
                    earlier = after_white(size, pieces, action)
                    legal = possible(size, earlier) and not in_check(size, earlier)
                    if legal and white[position_of(size, earlier)] == NO_MATE:
                        white[position_of(size, earlier)] = moves + 1
        moves += 1


@functools.cache
def moves_to_mate(size: int = 8) -> tuple[NDArray[np.int16], NDArray[np.int16]]:
    """White's moves to mate with best play, for each position with White and with Black to move."""
    _check_table(size)
    tables = np.full((2, size**6), NO_MATE, dtype=np.int16)
    _retrograde(size, *tables)
    tables.flags.writeable = False
    return tables[0], tables[1]


def _check_table(size: int) -> None:
    if not 3 <= size <= LARGEST_TABLE:
        raise ValueError(
            f"a table of all positions needs a size of 3 to {LARGEST_TABLE}, not {size}"
        )


@kernel
def _fill_legal(size: int, allowed: NDArray[np.bool_]) -> None:
    for position in range(len(allowed)):
        pieces = pieces_of(size, position)
        if possible(size, pieces) and not in_check(size, pieces):
            for action in range(allowed.shape[1]):
                allowed[position, action] = possible(size, after_white(size, pieces, action))
        else:
            allowed[position, 0] = True


@kernel
def _play(size: int, position: int, action: int, replies: NDArray[np.int64]) -> tuple[int, int]:
    """The position after White's move, or OFF, and how many positions Black's `replies` lead to."""
    king, rook, _ = pieces = after_white(size, pieces_of(size, position), action)
    if not possible(size, pieces):
        return OFF, 0
    count = 0
    for direction in range(len(STEPS)):
        square = reply(size, pieces, direction)
        if square != OFF:
            replies[count] = position_of(size, (king, rook, square))
            count += 1
    return position_of(size, pieces), count


class KingRook(gym.Env[Any, Any]):
    """White moves and Black replies, from a random legal position. Mate pays 1. Stalemate and the
    loss of the rook cost 1. A game is cut short after so many of White's `moves`.

    The "best" `defence` takes the rook if it can, and otherwise puts off mate for longest.
    """

    def __init__(
        self, size: int = 8, defence: Literal["random", "best"] = "random", moves: int = 50
    ) -> None:
        if size not in range(3, 1001) or defence not in ("random", "best"):
            raise ValueError(
                f"need a size of 3 to 1,000 and random or best defence, not {size} and {defence!r}"
            )
        self.size, self.moves, self.state, self.played = size, moves, 0, 0
        self.distances = moves_to_mate(size)[0] if defence == "best" else None
        self.observation_space = gym.spaces.Discrete(size**6)
        self.action_space = gym.spaces.Discrete(action_count(size))
        self._replies = np.zeros(len(STEPS), dtype=np.int64)

    @functools.cached_property
    def allowed(self) -> NDArray[np.bool_]:
        """White's legal moves (S, A). A number that is no legal position has only action 0."""
        _check_table(self.size)
        allowed = np.zeros((self.size**6, action_count(self.size)), dtype=bool)
        _fill_legal(self.size, allowed)
        return allowed

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        while True:
            self.state, self.played = int(self.np_random.integers(self.size**6)), 0
            pieces = pieces_of(self.size, self.state)
            if possible(self.size, pieces) and not in_check(self.size, pieces):
                return self.state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        size, moved = self.size, OFF
        if 0 <= action < action_count(size):
            moved, count = _play(size, self.state, int(action), self._replies)
        if moved == OFF:
            raise ValueError(f"action {action} is illegal in this position:\n{self.show()}")
        self.played += 1
        if count == 0:
            self.state = moved
            return moved, 1.0 if in_check(size, pieces_of(size, moved)) else -1.0, True, False, {}
        replies = self._replies[:count]
        if self.distances is not None:
            delay = np.where(self.distances[replies] == NO_MATE, np.inf, self.distances[replies])
            replies = replies[delay == delay.max()]
        self.state = int(replies[int(self.np_random.random() * len(replies))])
        _, rook, black = pieces_of(size, self.state)
        taken = rook == black
        return self.state, -1.0 if taken else 0.0, taken, self.played >= self.moves, {}

    def show(self) -> str:
        """The board as text, with White's K and R, and Black's k."""
        marks = dict(zip(pieces_of(self.size, self.state), "KRk", strict=True))
        ranks = np.arange(self.size**2).reshape(self.size, -1)[::-1]
        return "\n".join("".join(marks.get(square, ".") for square in rank) for rank in ranks)
