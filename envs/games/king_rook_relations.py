"""King and rook against king, in a chess player's terms. None depends on the size of the board."""

from typing import NamedTuple

from numba.extending import register_jitable

from envs.games.king_rook import (
    Pieces,
    after_white,
    cannot_move,
    gaps,
    in_check,
    pieces_of,
    possible,
    touches,
)

# Squared distances between the kings
_OPPOSITION, _KNIGHTS_MOVE, _CLOSE = 2**2, 2**2 + 1**2, 2**2 + 2**2


class Before(NamedTuple):
    rook_threatened: bool
    kings_in_opposition: bool
    kings_close: bool
    rook_divides_kings: bool
    black_held_on_edge: bool


class After(NamedTuple):
    king_moved: bool
    king_came_closer: bool
    kings_in_opposition: bool
    kings_a_knights_move_apart: bool
    rook_hangs: bool  # Black can take it
    rook_divides_kings: bool
    black_has_less_room: bool
    black_has_more_room: bool
    check: bool
    black_cannot_move: bool


class KingRookRelations(NamedTuple):
    """A domain for relational learning. `after` describes the board before Black's reply."""

    size: int = 8

    def legal(self, state: int, action: int) -> bool:
        return possible(self.size, after_white(self.size, pieces_of(self.size, state), action))

    def before(self, state: int) -> Before:
        size, pieces = self.size, pieces_of(self.size, state)
        return Before(
            rook_threatened=touches(size, pieces[1], pieces[2]),
            kings_in_opposition=_separation(size, pieces) == _OPPOSITION,
            kings_close=_separation(size, pieces) <= _CLOSE,
            rook_divides_kings=_divides(size, pieces),
            black_held_on_edge=_room(size, pieces) == 1,
        )

    def after(self, state: int, action: int) -> After:
        size, old = self.size, pieces_of(self.size, state)
        king, rook, black = new = after_white(size, old, action)
        separation, gained = _separation(size, new), _room(size, new) - _room(size, old)
        return After(
            king_moved=king != old[0],
            king_came_closer=separation < _separation(size, old),
            kings_in_opposition=separation == _OPPOSITION,
            kings_a_knights_move_apart=separation == _KNIGHTS_MOVE,
            rook_hangs=touches(size, rook, black) and not touches(size, rook, king),
            rook_divides_kings=_divides(size, new),
            black_has_less_room=gained < 0,
            black_has_more_room=gained > 0,
            check=in_check(size, new),
            black_cannot_move=cannot_move(size, new),
        )


@register_jitable
def _separation(size: int, pieces: Pieces) -> int:
    ranks, files = gaps(size, pieces[0], pieces[2])
    return ranks * ranks + files * files


@register_jitable
def _divides(size: int, pieces: Pieces) -> bool:
    """Whether the rook's rank or file runs between the kings."""
    king, rook, black = pieces
    by_rank = (king // size - rook // size) * (black // size - rook // size) < 0
    return by_rank or (king % size - rook % size) * (black % size - rook % size) < 0


@register_jitable
def _room(size: int, pieces: Pieces) -> int:
    """The shorter side of the box that the rook's rank and file shut Black's king into."""
    _, rook, black = pieces
    return min(_side(size, rook // size, black // size), _side(size, rook % size, black % size))


@register_jitable
def _side(size: int, fence: int, inside: int) -> int:
    if inside == fence:  # it can step to the larger side
        return max(fence, size - 1 - fence)
    return fence if inside < fence else size - 1 - fence
