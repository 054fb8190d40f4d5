"""Other people's environments: no cost, a budget of steps, other spaces, and targets."""

import json
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.wrappers import TimeLimit, TransformAction, TransformObservation, TransformReward

import pilco
from pilco.controller import controller
from pilco.learning.pace import PHASE, Glimpse

LINE = Box(-np.inf, np.inf, (1,), np.float64)


class Spring(gym.Env):
    """A mass on a spring, which swings through `rate` radians in a step."""

    action_space, observation_space = Box(-1, 1, (1,)), Box(-np.inf, np.inf, (2,), np.float64)

    def __init__(self, rate):
        self.rate = rate

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.z = complex(*self.np_random.normal(0, 0.1, 2))
        return np.array([self.z.real, self.z.imag]), {}

    def step(self, action):
        self.z = action[0] + (self.z - action[0]) * np.exp(-1j * self.rate)
        return np.array([self.z.real, self.z.imag]), 0.0, False, False, {}


@pytest.fixture
def rewarded(slider):
    """The slider, with a reward for being at 0.5 and a time limit."""

    def make(limit=12, **keywords):
        plant = slider(**keywords)
        return TimeLimit(TransformReward(plant, lambda _: -abs(plant.x - 0.5)), limit)

    return make


@pytest.fixture
def own(push, quick):
    return {"algorithm": quick, "model": push(), "threads": 1}


def final_place(env, act, *target):
    observation, _ = env.reset(seed=1)
    for _ in range(12):
        observation, *_ = env.step(act(observation, *target))
    return env.unwrapped.x


def steps_taken(env):
    return sum(call != "reset" for call in env.unwrapped.calls)


def test_the_reward_is_learned_within_the_budget(rewarded, own, tmp_path):
    env, own["algorithm"] = rewarded(), pilco.PILCO(pilco.LinearPolicy, starts=1, evaluations=20)
    run = pilco.learn(env, steps=70, out=tmp_path, **own)
    assert steps_taken(env) == 70
    assert [trial.experience for trial in run.trials] == [35, 70]
    assert final_place(env, run.policy.episode()) == pytest.approx(0.5, abs=0.06)

    env = rewarded()
    longer = pilco.learn(env, steps=100, out=tmp_path, resume=True, **own)
    assert (steps_taken(env), longer.trials[-1].experience) == (30, 100)
    again = pilco.load(tmp_path).plan(algorithm=own["algorithm"], model=own["model"])
    assert final_place(env, again.policy.episode()) == pytest.approx(0.5, abs=0.06)


def test_a_reward_that_is_not_finite_is_named_and_the_steps_are_kept(slider, own, tmp_path):
    env = TimeLimit(TransformReward(slider(), lambda _: np.nan), 10)
    with pytest.raises(ValueError, match="reward 0 of episode 0 is nan"):
        pilco.learn(env, steps=30, out=tmp_path, **own)
    assert sum(map(len, pilco.load(tmp_path).episodes)) == 30


@pytest.mark.parametrize(("rate", "repeat"), [(0.5, 1), (0.06, 3), (0.03, 6), (1e-4, 13)])
def test_the_control_step_follows_the_plant_and_not_the_time_limit(rate, repeat):
    env = TimeLimit(Spring(rate), 1000)
    glimpse, rng = Glimpse(env, rewarded=True), np.random.default_rng(0)
    assert glimpse.timing(pilco.Structure(), None, rng, env.reset) == (
        min(80 * repeat, 1000),
        repeat,
    )
    assert repeat == 1 or repeat * rate <= PHASE
    assert sum(each.steps for each in glimpse.episodes(repeat)) == (30 if repeat == 1 else 120)


def test_a_glimpse_counts_against_the_budget_and_is_not_taken_again(rewarded, own, tmp_path):
    env = rewarded(limit=400, gain=0.02)
    run = pilco.learn(env, steps=250, out=tmp_path, trials=1, **own)
    assert run.settings["problem"]["repeat"] == 3
    assert run.trials[0].experience == steps_taken(env)
    run = pilco.learn(env, steps=250, out=tmp_path, resume=True, **own)
    assert 250 - 3 < run.trials[-1].experience == steps_taken(env) <= 250


def test_an_error_during_the_glimpse_loses_no_step(rewarded, own):
    env = rewarded(limit=400, report=lambda x: np.array([x if abs(x) < 0.2 else np.nan]))
    with pytest.raises(ValueError, match="not finite") as caught:
        pilco.learn(env, steps=250, **own)
    assert caught.value.run.episodes[0].steps == steps_taken(env) - 1


def test_a_dict_is_read_in_the_order_of_its_space(slider, learn, tmp_path):
    space = Dict([("x", LINE), ("about", Dict(flag=Discrete(2)))])
    env = TransformObservation(slider(), lambda x: {"about": {"flag": 1}, "x": x}, space)
    run = learn(env, pilco.SaturatingCost([0.5], 0.3, [[1, 0]]), model=pilco.GP(), out=tmp_path)
    assert run.structure.constants == (1,)
    policy, seen = pilco.load(tmp_path).policy, {"about": {"flag": 1}, "x": np.array([0.2])}
    assert policy.act(seen) == policy.episode()(seen) == run.policy.act([0.2, 1])
    with pytest.raises(ValueError, match="no part 'x'"):
        policy.act({"about": {"flag": 1}})


def test_discrete_levels_are_rounded_everywhere(slider, learn):
    space = Discrete(5, start=-2)
    env = TransformAction(slider(), lambda level: np.array([level / 2]), space)
    policy = learn(env, trials=2).policy
    assert final_place(env, policy.episode()) == pytest.approx(0.5, abs=0.1)
    exported = controller(json.loads(json.dumps(policy.export())))
    for x in np.linspace(-1, 1, 9)[:, None]:
        assert space.contains(policy.act(x))
        assert policy.act(x) == policy.episode()(x) == exported(x)[0]
    assert pickle.loads(pickle.dumps(policy)).act([0.0]) == policy.act([0.0])


def test_levels_that_are_out_of_order_are_refused(slider, learn):
    env = TransformAction(slider(), lambda level: np.array([(0.0, 1, -1)[level]]), Discrete(3))
    with pytest.raises(ValueError, match="not in order of size"):
        learn(env, horizon=30)


def test_a_discrete_observation_is_refused():
    with pytest.raises(ValueError, match=r"continuous \(Box\) observation space"):
        pilco.learn(gym.make("FrozenLake-v1"), steps=100)


def test_a_policy_for_two_targets_reaches_those_between_and_follows_a_reference(slider, learn):
    env, cost = slider(), pilco.SaturatingCost([0], 0.3, [[1, -1]])
    algorithm = pilco.PILCO(pilco.LinearPolicy, starts=1, evaluations=30)
    run = learn(env, cost, targets=[-0.5, 0.5], horizon=20, model=pilco.GP(), algorithm=algorithm)
    assert "[1] is a target" in str(run.structure)
    for target in (-0.5, -0.1, 0.3):
        assert final_place(env, run.policy.episode(), target) == pytest.approx(target, abs=0.04)

    act, (observation, _) = run.policy.episode(), env.reset(seed=0)
    for target in 0.4 * np.sin(np.arange(40) / 10):
        observation, *_ = env.step(act(observation, target))
        assert observation[0] == pytest.approx(target, abs=0.08)
    with pytest.raises(ValueError, match="needs 2 finite numbers"):
        run.policy.episode()(observation)
