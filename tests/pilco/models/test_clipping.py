"""Entries that are clipped, stopped or redundant."""

import numpy as np
import pytest
import torch

import pilco
from experiments.tasks import TASKS
from pilco.learning.episodes import Recording
from pilco.models.clipping import unclipped
from pilco.models.inference import inferred
from pilco.prediction.stepper import Stepper


def sliding(seed, wall=np.inf, fastest=np.inf, steps=150):
    """A mass that bounces off a wall, and whose speed is read only up to `fastest`."""
    actions, states = np.random.default_rng(seed).uniform(-1, 1, steps), [np.zeros(2)]
    for force in actions:
        (x, v), kick = states[-1], force - 0.2 * states[-1][0]
        x, v = x + 0.1 * v + 0.005 * kick, v + 0.1 * kick
        states.append(np.array([2 * wall - x, -v] if x > wall else [x, v]))
    return pilco.Episode(np.clip(states, [-np.inf, -fastest], [np.inf, fastest]), actions)


def test_steps_at_a_stop_are_found_and_left_out():
    episodes = [sliding(seed, wall=0.5) for seed in range(3)]
    found = inferred(pilco.Structure(), episodes)
    ((entry, low, high),) = found.clipped
    assert (entry, low) == (0, None)
    assert 0.4 < high < 0.5
    data = unclipped(episodes, found)
    kicks = 0.1 * (data.inputs[:, 2] - 0.2 * data.inputs[:, 0])
    assert len(kicks) > 350
    assert torch.allclose(data.changes[:, 1], kicks)


def test_a_clipped_reading_is_found():
    found = inferred(pilco.Structure(), [sliding(seed, fastest=0.5) for seed in range(3)])
    assert found.clipped == ((1, -0.5, 0.5),)
    assert "[1] is clipped or stopped at -0.5 and 0.5" in str(found)


@pytest.mark.parametrize("name", ["cartpole", "pendubot", "furuta", "reactor", "pendulum-windy"])
def test_nothing_is_clipped_or_redundant_on_a_smooth_plant(name):
    task, rng = TASKS[name], np.random.default_rng(0)
    env = task.make_env()
    for seed in range(5):
        limits = env.action_space.low, env.action_space.high
        played = Recording().play(env, lambda _, x=limits: rng.uniform(*x), task.horizon, seed)
        found = inferred(pilco.Structure(task.angles), [played.episode(1)])
        assert found.clipped == found.redundant == ()


def arm(seed):
    """Two free joints, a target, and the fingertip's distance from it."""
    rng = np.random.default_rng(seed)
    actions = rng.uniform(-1, 1, (20, 2))
    speeds = np.cumsum(np.vstack([[0, 0], actions]), 0)
    angles = np.cumsum(np.vstack([rng.normal(size=2), 0.05 * (speeds[1:] + speeds[:-1])]), 0)
    target = np.full((21, 1), rng.normal())
    tip = np.cos(angles[:, :1]) + 0.5 * np.cos(angles.sum(1, keepdims=True)) - target
    return pilco.Episode(np.hstack([np.cos(angles), np.sin(angles), target, speeds, tip]), actions)


def test_a_fingertip_is_left_out_of_the_state_and_computed_in_every_rollout():
    episodes, fresh = [arm(seed) for seed in range(4)], arm(9)
    cost = pilco.QuadraticCost([0], features=np.eye(8)[-1:])
    problem = pilco.Problem(cost, fresh.observations[:1], [-1, -1], [1, 1], 20)
    world = pilco.Situation.fitted(problem, pilco.GP(mean=pilco.Mechanism()), episodes).world
    assert [entry for entry, _ in world.structure.redundant] == [7]
    states = world.coordinates.states(fresh.observations)
    assert states.shape[1] == 5
    assert torch.allclose(world.coordinates.augment(states), fresh.observations, atol=1e-8)
    _, rows = Stepper(world, 2)(states[:-1].numpy(), fresh.actions.numpy())
    assert rows[:, :8] == pytest.approx(fresh.observations[1:].numpy(), abs=1e-3)
