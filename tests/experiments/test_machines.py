import numpy as np
import pytest
import torch
from PIL import Image
from torch.testing import assert_close

from experiments.plots.animation import save_animation
from experiments.settings import vary_task
from experiments.task import Outcome
from experiments.tasks import TASKS
from pilco import Gaussian
from pilco.coordinates import Coordinates

MACHINES = "furuta", "cartpole-rig", "unicycle"
VARIED = {
    "furuta": {"plant.delay": 0, "plant.widths": [1, 2]},
    "cartpole-rig": {"plant.pole_length": 0.8, "plant.resolution": 0.001},
    "unicycle": {"plant.table_height": 1, "plant.sensor_sd": 0},
}


@pytest.mark.parametrize("varied", [False, True])
@pytest.mark.parametrize("name", MACHINES)
def test_the_learners_cost_is_the_plants(name, varied):
    task = vary_task(TASKS[name], VARIED[name] if varied else {})
    env = task.make_env()
    assert (env.plant != TASKS[name].plant) == varied
    size, actions = *env.observation_space.shape, *env.action_space.shape
    env.state[:size] = np.random.default_rng(0).normal(0, 0.2, size)
    env.state[1] += 3
    reward = env.step(np.zeros(actions))[1]
    row = Coordinates(size, tuple(task.angles)).augment(torch.tensor(env.state[None, :size]))
    assert 0.001 < -reward < 0.99
    assert task.cost.at(torch.cat([row, row[:, :actions]], 1), actions) == pytest.approx(-reward)


def test_the_unicycles_expected_cost_matches_monte_carlo():
    cost, rng = TASKS["unicycle"].cost.widened(1.5), np.random.default_rng(0)
    x = Gaussian(np.append(rng.normal(0, 0.3, 10), [0.3, 0.9] * 3)[None], 0.02 * np.eye(16)[None])
    costs = cost.at(x.at(torch.tensor(rng.normal(size=(20000, 16)))), 2)
    assert_close(cost.mean(x, 2), costs.mean(0), rtol=0.03, atol=0)
    assert_close(cost.variance(x, 2), costs.var(0), rtol=0.15, atol=0)


@pytest.mark.parametrize("name", MACHINES)
def test_an_early_ending_fails_even_at_the_goal(name):
    infos = [{"distance": 0.0}] * 60
    assert TASKS[name].succeeded(Outcome(infos, 0, terminated=False))
    assert not TASKS[name].succeeded(Outcome(infos, 0, terminated=True))


@pytest.mark.parametrize(("position", "unsafe"), [(-0.41, True), (0.39, False), (0.41, True)])
def test_the_track_has_two_ends(position, unsafe):
    task = TASKS["cartpole-track"]
    assert task.unsafe(Outcome([{"position": position}], 0, False)) == unsafe
    assert task.constraints[0].broken(torch.tensor([position, 0.0]), 1) == unsafe


@pytest.mark.parametrize("name", MACHINES)
def test_a_film_has_a_frame_for_each_state(name, tmp_path):
    env = TASKS[name].make_env()
    states = np.linspace(env.state, env.state + 0.5, 3)
    prediction = states[None, :, : env.observation_space.shape[0]]
    save_animation(env.plant, states, prediction, tmp_path / "film.gif")
    with Image.open(tmp_path / "film.gif") as film:
        assert film.n_frames == 3
