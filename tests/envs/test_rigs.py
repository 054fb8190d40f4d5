from dataclasses import replace

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_allclose

from envs import PLANTS, CartPoleRig, Furuta, RigEnv

DIRECT = {"delay": 0, "lag": 0, "dead_zone": 0, "stop": np.inf}
SMOOTH = {"dry_friction": 0, "cogging": 0, "slope": 0}


def follow(plant, commands, start=(0, 0, 0, 0)):
    env = RigEnv(plant)
    env.state[:4] = start
    return np.array([env.state[:4], *(env.step([c]) and env.state[:4] for c in commands)])


def rod_energy(mass, ends, state):
    """Of a uniform rod, from where its two ends are (2, 3) as a function of the positions."""
    a, b = ends(*(state[:2] + 1e-20j * state[2:])).imag / 1e-20
    return mass * (a @ a + a @ b + b @ b) / 6 + mass * 9.82 * ends(*state[:2])[:, 2].mean()


def furuta_energy(state):
    def joints(arm, pole):
        out, side = np.array([[np.cos(arm), np.sin(arm), 0], [-np.sin(arm), np.cos(arm), 0]])
        rod = np.sin(pole) * side - np.cos(pole) * np.array([0, 0, 1])
        return np.array([0 * out, 0.085 * out, 0.085 * out + 0.129 * rod])

    arm = rod_energy(0.095, lambda *q: joints(*q)[:2], state)
    return arm + rod_energy(0.024, lambda *q: joints(*q)[1:], state)


def cartpole_energy(state):
    def joints(x, pole):
        cart = x * np.array([np.cos(0.03), 0, np.sin(0.03)])
        return np.array([cart, cart, cart + 0.5 * np.array([np.sin(pole), 0, -np.cos(pole)])])

    cart = rod_energy(0.5, lambda *q: joints(*q)[:2], state)
    return cart + rod_energy(0.5, lambda *q: joints(*q)[1:], state)


def furuta_power(arm, pole, speed, spin):
    torque = 0.042 * (2 - 0.1 - 0.042 * speed) / 8.4
    return (torque - 5e-4 * speed) * speed - 3e-5 * spin**2


def cartpole_power(x, pole, speed, spin):
    return (2 - 0.3 - 0.1 * speed - 0.5 * np.tanh(speed / 0.02) + 0.2 * np.sin(40 * x)) * speed


@pytest.mark.parametrize(
    ("plant", "energy", "power"),
    [(Furuta(), furuta_energy, furuta_power), (CartPoleRig(), cartpole_energy, cartpole_power)],
)
def test_the_energy_changes_by_the_work_done(plant, energy, power):
    plant = replace(plant, step=2e-4, delay=0, lag=0)
    states = follow(plant, [2] * 2500, start=(0.1, 2.5, -1, 3))
    powers = power(*states.T)
    work = plant.step * (powers[1:] + powers[:-1]).sum() / 2
    assert energy(states[-1]) - energy(states[0]) == pytest.approx(work, rel=1e-4)


def test_without_its_flaws_the_cart_pole_is_the_benchmarks():
    state = follow(CartPoleRig(**DIRECT, **SMOOTH), [25], start=(0.1, 2, -1, 3))[-1]
    expected = PLANTS["cartpole"].links.advance([[0.1, -1, 3, 2]], [[10]], 0.05)[0]
    assert_allclose(state, expected[[0, 3, 1, 2]], atol=1e-8)


@pytest.mark.parametrize("hundredths", [0, 3, 5, 12, 15])
def test_a_delay_shifts_the_commands_in_time(hundredths):
    commands = np.random.default_rng(0).uniform(-10, 10, 8)
    shifted = np.append(np.zeros(hundredths), commands.repeat(5))[:40]
    prompt = follow(CartPoleRig(step=0.01, delay=0), shifted)[::5]
    assert_allclose(follow(CartPoleRig(delay=hundredths / 100), commands), prompt, atol=3e-4)


def test_a_lag_withholds_its_time_constant_of_impulse():
    plant = CartPoleRig(**DIRECT | {"lag": 0.01}, **SMOOTH, friction=0)
    _, angle, speed, spin = follow(plant, [4] * 4)[-1]
    assert speed + 0.125 * np.cos(angle) * spin == pytest.approx(4 * (0.2 - 0.01))


def test_a_command_in_the_dead_zone_does_nothing():
    assert not follow(Furuta(), [0.1, -0.1, 0.05]).any()


def test_the_encoders_count():
    env = RigEnv(CartPoleRig())
    env.reset(seed=0)
    seen, counts = env.step([10])[0], np.array([1e-4, 2 * np.pi / 4096])
    assert_allclose(seen / counts, np.rint(env.state[:2] / counts))


def test_touching_a_stop_within_a_step_ends_the_episode():
    env = RigEnv(CartPoleRig(delay=0, lag=0))
    env.state[:4] = 1.499, 0, 0.3, 0
    assert env.step([-10])[2]
    assert env.state[0] < 1.5
    assert not env.step([-10])[2]


def test_a_reset_forgets_the_commands_on_their_way():
    env = RigEnv(Furuta(delay=0.05))
    first, second = (env.reset(seed=0) and [env.step([6])[0] for _ in range(5)] for _ in range(2))
    assert_allclose(first, second)


def test_a_negative_delay_is_refused():
    with pytest.raises(ValueError, match="delay"):
        Furuta(delay=-0.01)


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
@pytest.mark.parametrize("plant", [Furuta(), CartPoleRig()])
def test_gymnasium_accepts_it(plant):
    check_env(RigEnv(plant), skip_render_check=True)
