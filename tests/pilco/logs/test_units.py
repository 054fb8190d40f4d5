import numpy as np
import pytest

from pilco.logs import Columns, read_log


def pendulum(degrees, speed=0.0):
    """Ten seconds at 200 Hz, from an angle in degrees, with a torque in proportion to it."""
    rng, angle, rows = np.random.default_rng(0), np.radians(degrees), []
    for torque in rng.uniform(-1, 1, 100).repeat(20) * degrees / 30:
        rows.append([angle, speed, torque])
        speed += 0.005 * (torque - 9.8 * np.sin(angle) - 0.1 * speed)
        angle += 0.005 * speed
    return dict(zip(["a", "w", "u"], rng.normal(rows, [5e-4, 0.01, 0]).T, strict=True))


def read(log, step=0.02, **options):
    columns = Columns(
        **{"state": ["a", "w"], "action": "u", "angles": "a"} | options, interval=0.005
    )
    return read_log(log, columns, step).episodes[0].observations


def in_degrees(log, names):
    return log | {name: np.degrees(log[name]) for name in names}


@pytest.mark.parametrize("step", [0.005, 0.05])
@pytest.mark.parametrize(("degrees", "names"), [(5, "a"), (5, "aw"), (40, "aw"), (170, "aw")])
def test_degrees_are_refused_until_they_are_declared(degrees, names, step):
    log = pendulum(degrees)
    with pytest.raises(ValueError, match="'a' seems to be in degrees.* --degrees a"):
        read(in_degrees(log, names), step)
    declared = read(in_degrees(log, names), step, degrees=list(names), derive="a")
    assert np.allclose(declared, read(log, step, derive="a"))


def test_a_stated_unit_is_believed():
    log = pendulum(1)
    with pytest.raises(ValueError, match="its unit says so"):
        read(log | {"a [°]": log["a"]}, state="a [°]", angles="a [°]")
    fast = log | {"a_rad": 2.0 * np.arange(2000)}
    assert read(fast, state="a_rad", angles="a_rad")[1] == 8
    with pytest.raises(ValueError, match="its unit is radians"):
        read(fast, state="a_rad", angles="a_rad", degrees="a_rad")


@pytest.mark.parametrize("lowest", [-np.pi, 0])
def test_a_wrapped_angle_must_be_declared(lowest):
    log = pendulum(10, speed=9)
    wrapped = log | {"a": (log["a"] - lowest) % (2 * np.pi) + lowest}
    with pytest.raises(ValueError, match=r"row \d+: the column 'a' jumps .* as an angle$"):
        read(wrapped, angles=())
    for angles in ((), "a"):
        with pytest.raises(ValueError, match="'a' jumps by a whole turn, .* in degrees"):
            read(in_degrees(wrapped, "a"), angles=angles)
    assert np.allclose(read(in_degrees(wrapped, "a"), degrees="a"), read(log))


def test_other_jumps_are_not_taken_for_a_wrapped_angle():
    rng, square = np.random.default_rng(0), np.sign(np.sin(np.arange(2000) / 50))
    for column in (3 * square, 100 * square, rng.uniform(-np.pi, np.pi, 2000)):
        assert np.array_equal(read(pendulum(5) | {"w": column})[:, 1], column[::4])
