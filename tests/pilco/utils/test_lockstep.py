import numpy as np
import pytest

from pilco.utils.lockstep import batched, in_lockstep


def test_lanes_share_calls_for_as_long_as_they_last():
    sizes = []

    def doubled(rows):
        sizes.append(len(rows))
        return batched(np.copy, 2 * rows)

    def lane(length):
        rows = np.arange(float(length))
        for _ in range(length):
            rows = batched(doubled, rows)
        return rows.tolist()

    assert in_lockstep(lane, [2, 0, 3, 1]) == [[0, 4], [], [0, 8, 16], [0]]
    assert sizes == [6, 5, 3]
    assert in_lockstep(lane, []) == []


def positive(rows):
    if (rows < 0).any():
        raise ArithmeticError
    return rows


def test_an_error_reaches_only_the_lane_that_caused_it():
    def lane(number):
        try:
            return batched(positive, np.array([number])).item()
        except ArithmeticError:
            return batched(positive, np.zeros(1)).item()

    assert in_lockstep(lane, [1.0, -1.0, 2.0]) == [1, 0, 2]


def test_an_error_that_nobody_catches_ends_all_lanes():
    def endless(rows):
        while True:
            rows = batched(positive, rows - 1)

    with pytest.raises(ArithmeticError):
        in_lockstep(endless, [np.array([np.inf]), np.array([3.0]), np.array([np.inf])])
