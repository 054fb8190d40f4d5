"""Simulated plants in the role of a lab's rig: each reads a policy's file and writes a log."""

import json
import runpy
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from experiments.tasks import TASKS
from pilco.learning.episodes import Recording
from pilco.policies import Controller, Interface
from pilco.rig.export import CONTROLLER, POLICY
from pilco.utils.randomness import Stream

TASK = """\
seed = {seed}
step = 0.1
horizon = {horizon}

[columns]
time = "t"
state = ["x", "v", "omega", "theta"]
angles = ["theta"]
action = ["force"]

[limits]
force = {{ low = -10, high = 10 }}

[start]
x = {{ mean = 0, sd = 0.1 }}
v = {{ mean = 0, sd = 0.1 }}
omega = {{ mean = 0, sd = 0.1 }}
theta = {{ mean = 0, sd = 0.1 }}

[[cost]]
sum = {{ x = 1, "sin(theta)" = 0.5 }}
target = 0
width = 0.25

[[cost]]
sum = {{ "cos(theta)" = -0.5 }}
target = 0.5
width = 0.25
"""


_ENCODERS = """\
seed = {{seed}}
step = {step}
horizon = {{horizon}}

[columns]
time = "t"
state = ["{base}", "theta"]
angles = ["theta"]
action = ["{action}"]

[limits]
{action} = {{{{ low = -{limit}, high = {limit} }}}}
{base} = {{{{ low = -{stop}, high = {stop} }}}}

[start]
{base} = {{{{ mean = 0, sd = 0.02 }}}}
theta = {{{{ mean = 0, sd = 0.02 }}}}

"""

_FURUTA_COST = """\
[[cost]]
sum = {{ arm = 1 }}
target = 0
width = 1.5

[[cost]]
sum = {{ "sin(theta)" = 1 }}
target = 0
width = 0.8

[[cost]]
sum = {{ "cos(theta)" = 1 }}
target = -1
width = 0.8
"""


class Laboratory(NamedTuple):
    task_file: str  # with places for the seed and the horizon
    header: str
    horizon: int
    rows_a_step: int = 1


LABORATORIES = {
    "cartpole": Laboratory(TASK, "t,x,v,omega,theta,force", 40),
    "cartpole-rig": Laboratory(
        _ENCODERS.format(step=0.05, base="x", action="force", limit=10, stop=1.5)
        + TASK[TASK.index("[[cost]]") :],
        "t,x,theta,force",
        80,
    ),
    "furuta": Laboratory(
        _ENCODERS.format(step=0.04, base="arm", action="volts", limit=6, stop=2.35) + _FURUTA_COST,
        "t,arm,theta,volts",
        75,
        rows_a_step=2,
    ),
}


def exported(run: Path, name: str = "cartpole") -> Controller:
    """The exported files as a controller for one episode, to call at each row of the log."""
    policy = json.loads((run / POLICY).read_bytes())
    act = runpy.run_path(str(run / CONTROLLER))["controller"](policy)
    return Interface(LABORATORIES[name].rows_a_step).hold(act, policy["low"], policy["high"])


def record_trial(
    log: Path, run: Path, seed: int, index: int, horizon: int | None = None, name: str = "cartpole"
) -> Recording:
    """Follow the policy that was exported to `run`, or act at random in a first trial with none.

    The random numbers are those of `pilco.learn`, so the two can be compared seed by seed.
    """
    laboratory, rng = LABORATORIES[name], Stream.EPISODE.rng(seed, index)
    env: Any = TASKS[name].make_env()
    limits, every = (env.action_space.low, env.action_space.high), laboratory.rows_a_step
    random = Interface(every).hold(lambda _: rng.uniform(*limits), *limits)
    ready = (run / POLICY).exists() and json.loads((run / POLICY).read_bytes())["trial"] == 0
    act = exported(run, name) if index or ready else random
    steps = (horizon or laboratory.horizon) * every
    recording = Recording().play(env, act, steps, int(rng.integers(2**31)))
    times = env.dt * np.arange(len(recording.observations))
    actions = [*recording.actions, np.ravel(act(recording.observations[-1]))]
    rows = np.column_stack([times, recording.observations, actions])
    np.savetxt(log, rows, "%.17g", ",", header=laboratory.header, comments="")
    return recording
