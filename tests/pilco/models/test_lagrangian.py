"""The written equations against the physics that made the data."""

import re

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import envs
from pilco import GP, Episode, Mechanism, Structure
from pilco.models.fitting import fit

NUMBER = r"(?<![\w.])\d[\d.e-]*"


def written(observations, actions, angles, names, step):
    """The text with # for each number, and the numbers."""
    model = GP(mean=Mechanism())
    fit(model, [Episode(np.array(observations), actions)], Structure(angles=angles))
    with pytest.raises(ValueError, match="a name for each"):
        model.equations(["x"])
    text = model.equations(names, step)
    return re.sub(NUMBER, "#", text).splitlines(), [*map(float, re.findall(NUMBER, text))]


def test_the_cart_poles_equations_come_out_in_si_units():
    env, actions = envs.make("cartpole"), np.random.default_rng(0).uniform(-10, 10, (40, 1))
    seen = [env.reset(seed=0)[0], *(env.step(action)[0] for action in actions)]
    lines, numbers = written(seen, actions, (3,), ["x", "v", "ω", "θ"], 0.1)
    assert lines[:2] == ["T = # θ′² + # x′² + # cos(θ) θ′ x′", "V = −# cos(θ)"]
    assert lines[3] == "F(x) = u − # x′"
    cart, pole, length, friction = 0.5, 0.5, 0.5, 0.1
    energies = [
        pole * length**2 / 6,
        (cart + pole) / 2,
        pole * length / 2,
        9.82 * pole * length / 2,
    ]
    assert numbers[:4] == pytest.approx(energies, rel=0.03)
    assert numbers[-1] == pytest.approx(friction, rel=0.2)


def test_a_spring_with_two_inputs_is_written_about_the_middle_of_its_data():
    def rates(_, x, u):
        return x[1], (u[0] - 0.3 * u[1] - 12 * (x[0] - 7) - 0.8 * x[1]) / 3

    rng, states = np.random.default_rng(0), [[7.0, 0.0]]
    for action in (actions := rng.uniform(-20, 20, (60, 2))):
        states.append(solve_ivp(rates, (0, 0.1), states[-1], args=[action], rtol=1e-8).y[:, -1])
    lines, numbers = written(rng.normal(states, 0.002), actions, (), ["x", "v"], 0.1)
    assert lines[:2] == ["T = # x′²", "V = # (x − #)²"]
    assert re.fullmatch(r"F\(x\) = u\[#\] − # u\[#\]( [+−] #)? − # x′", lines[2])
    assert [*numbers[:5], numbers[-1]] == pytest.approx([1.5, 6, 7, 0, 0.3, 0.8], 0.03)


def test_a_gp_alone_has_no_equations():
    inputs = np.random.default_rng(0).normal(size=(10, 2))
    assert GP().fit(inputs, inputs[:, :1]).equations() is None
