"""The cart-pole in the role of a lab's rig: it reads a policy's file and writes a log."""

import json
import runpy
from pathlib import Path

import numpy as np

from envs import PLANTS, PlantEnv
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


def record_trial(log: Path, run: Path, seed: int, index: int, horizon: int = 40) -> None:
    """Follow the policy that was exported to `run`, or act at random in the first trial.

    The random numbers are those of `pilco.learn`, so the two can be compared seed by seed.
    """
    env, rng = PlantEnv(PLANTS["cartpole"]), Stream.EPISODE.rng(seed, index)
    observation, _ = env.reset(seed=int(rng.integers(2**31)))
    if index:
        controller = runpy.run_path(str(run / CONTROLLER))["controller"]
        act = controller(json.loads((run / POLICY).read_bytes()))
    rows = []
    for k in range(horizon + 1):
        action = act(observation) if index else rng.uniform([-10], [10])
        rows.append([k * env.dt, *observation, *action])
        observation = env.step(action)[0]
    np.savetxt(log, rows, "%.17g", ",", header="t,x,v,omega,theta,force", comments="")
