import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from envs import Unicycle, UnicycleEnv

PLANT, START = Unicycle(), np.array([0.5, -1, 3, -0.4, 8, 0.3, -0.2, 0.2, 0.7, -0.3])
MASSES = np.array([1, 23.5, 10])
MOMENTS = np.array([[0.0242, 0.0484, 0.0242], [0.4608, 0.8292, 0.4248], [1.3, 1.3, 0.2]])


def place(state, spun=(0, 0)):
    """The centres and attitudes of the wheel, the frame and the turntable, by geometry alone."""
    ahead, left, roll, yaw, pitch = state[5:]
    wheel, frame = (Rotation.from_euler("ZXY", [yaw, roll, angle]) for angle in (spun[0], pitch))
    contact = Rotation.from_euler("Z", yaw).apply([-ahead, -left, 0])
    hub = contact + Rotation.from_euler("ZX", [yaw, roll]).apply([0, 0, 0.225])
    centres = hub + np.outer([0, 0.54, 0.81], frame.apply([0, 0, 1]))
    return centres, Rotation.concatenate([wheel, frame, frame * Rotation.from_euler("Z", spun[1])])


def motion(state, moment=1e-7):
    """The bodies' velocities, and their angular velocities along their own axes."""
    later = PLANT.advance(state, [0, 0], moment)
    (centres, attitudes), (moved, turned) = place(state), place(later, moment * state[[2, 4]])
    return (moved - centres) / moment, (attitudes.inv() * turned).as_rotvec() / moment


def energy(state):
    velocities, spins = motion(state)
    kinetic = MASSES @ (velocities**2).sum(1) / 2 + (MOMENTS * spins**2).sum() / 2
    return kinetic + 9.82 * MASSES @ place(state)[0][:, 2]


def test_it_keeps_its_energy_as_it_falls():
    assert energy(PLANT.advance(START, [0, 0], 0.5)) == pytest.approx(energy(START), rel=1e-6)


def test_the_energy_changes_by_the_motors_work():
    states = [START]
    for _ in range(300):
        states.append(PLANT.advance(states[-1], [4, -20], 1e-3))
    _, _, wheel, pitch, table = np.array(states).T[:5]
    powers = 4 * table - 20 * (wheel - pitch)
    work = 1e-3 * (powers[1:] + powers[:-1]).sum() / 2
    assert energy(states[-1]) - energy(START) == pytest.approx(work, rel=1e-4)


def test_the_wheel_does_not_slip():
    state = PLANT.advance(START, [4, -20], 0.2)
    (velocities, spins), wheel = motion(state), place(state)[1][0]
    rim = velocities[0] + wheel.apply(np.cross(spins[0], [0, 0, -0.225]))
    assert np.linalg.norm(velocities[0]) > 0.3
    assert_allclose(rim, 0, atol=1e-5)


def test_a_step_matches_the_symbolic_equations():
    """Energy is blind to gyroscopic terms. These numbers are from SymPy's `KanesMethod`."""
    rates = [1.191147, -2.377445, 1.15621, 0.617491, 12.417078]
    pose = [0.272496, -0.130907, 0.325984, 0.451414, -0.294733]
    assert_allclose(PLANT.advance(START, [4, -20], 0.15), rates + pose, atol=1e-5)


def test_the_cost_is_of_the_turntables_place():
    dx, dy, dz = place(START)[0][2] - [0, 0, 1.035]
    exponent = 8 * dz**2 + dx**2 / 2 + dy**2 / 2 + (START[8] / (4 * np.pi)) ** 2
    assert PLANT.cost(START) == pytest.approx(1 - np.exp(-exponent / 2))


def test_random_torques_end_in_a_fall():
    env, rng = UnicycleEnv(PLANT), np.random.default_rng(0)
    for seed in range(200):
        env.reset(seed=seed)
        tilts, fallen = [], False
        while not fallen and len(tilts) < 20:
            fallen = env.step(rng.uniform([-10, -50], [10, 50]))[2]
            tilts.append(np.abs(env.state[[7, 9]]).max())
        assert max(tilts[:-1]) <= np.pi / 2 < tilts[-1]
        assert np.isfinite(env.state).all()


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
def test_gymnasium_accepts_it():
    check_env(UnicycleEnv(PLANT), skip_render_check=True)
