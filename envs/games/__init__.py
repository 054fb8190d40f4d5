"""Two-player games."""

from envs.games.in_a_row import InARow, connect_four, in_a_row, tic_tac_toe
from envs.games.king_rook import KingRook, moves_to_mate
from envs.games.king_rook_relations import KingRookRelations

__all__ = [
    "InARow",
    "KingRook",
    "KingRookRelations",
    "connect_four",
    "in_a_row",
    "moves_to_mate",
    "tic_tac_toe",
]
