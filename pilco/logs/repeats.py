"""Telling which steps of a log are known already: by their numbers, whatever the file's bytes."""

from collections.abc import Sequence

import numpy as np

from pilco.data import Episode
from pilco.tables.cells import Array

ROUNDING = 1e-4  # of a column's range: what may be lost when a file is saved with fewer digits


def unseen(episodes: Sequence[Episode], known: Sequence[Episode]) -> list[Episode]:
    """The episodes that are not known. One that goes on where a known one ends gives the rest.

    That happens when a file is copied while it is written, or when a logger appends to it.
    """
    if not known or not episodes:
        return list(episodes)
    olds, news = [*map(_steps, known)], [*map(_steps, episodes)]
    values = np.concatenate(news)
    tolerance = ROUNDING * (np.ptp(values, axis=0) + abs(values).max(0) / 10)
    firsts, found = np.array([old[0] for old in olds]), []
    for episode, new in zip(episodes, news, strict=True):
        seen = 0
        while seen < len(new):
            alike = np.flatnonzero((abs(firsts - new[seen]) <= tolerance).all(1))
            if not (
                more := max((_shared(new[seen:], olds[k], tolerance) for k in alike), default=0)
            ):
                found.append(Episode(episode.observations[seen:], episode.actions[seen:]))
                break
            seen += more
    return found


def _steps(episode: Episode) -> Array:
    """A row for each step: the observation, the action and the next observation."""
    observations = episode.observations.numpy()
    return np.hstack([observations[:-1], episode.actions.numpy(), observations[1:]])


def _shared(new: Array, old: Array, tolerance: Array) -> int:
    """The length of the shorter if it is how the other begins, and otherwise 0."""
    length = min(len(new), len(old))
    return length * bool((abs(new[:length] - old[:length]) <= tolerance).all())
