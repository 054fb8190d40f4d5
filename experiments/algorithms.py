"""What each name of `--algorithm` stands for: keywords of `pilco.learn`, given the task."""

from collections.abc import Callable
from typing import Any

from envs import Plant
from experiments.task import Task
from experiments.true_dynamics import TrueDynamics
from pilco import (
    GP,
    MPC,
    PILCO,
    Classic,
    DeepPILCO,
    Ensemble,
    Linearisation,
    MeanOnly,
    ParticlePILCO,
    RBFPolicy,
    TrackingPolicy,
)

Recipe = Callable[[Task], dict[str, Any]]


def _default(**changes: Any) -> Recipe:
    def recipe(task: Task) -> dict[str, Any]:
        model = {} if task.make_model is None else {"model": task.make_model()}
        return {"algorithm": PILCO(task.policy, **changes), **model}

    return recipe


def _with_gp(search: dict[str, Any] | None = None, **changes: Any) -> Recipe:
    """On a GP with no mechanism as its mean."""
    return lambda task: {"algorithm": PILCO(task.policy, **search or {}), "model": GP(**changes)}


def _safe(task: Task) -> dict[str, Any]:
    if not task.constraints:
        raise ValueError("safe needs a task with constraints, such as cartpole-wall or cars")
    return {"algorithm": task.default_algorithm()}


def _true_dynamics(task: Task) -> dict[str, Any]:
    if not isinstance(task.plant, Plant):
        raise ValueError("true-dynamics needs a task on one of this package's chains of links")
    model = TrueDynamics(task.plant)
    return {"algorithm": PILCO(task.policy), "model": model, "sensor_noise": task.plant.sensor_sd}


ALGORITHMS: dict[str, Recipe] = {
    "pilco": _default(),
    "tracking": lambda task: {"algorithm": PILCO(TrackingPolicy)},
    "gp": _with_gp(),
    "classic": lambda task: {
        "algorithm": Classic(RBFPolicy if task.policy.clocked else task.policy)
    },
    "particles": lambda task: {"algorithm": ParticlePILCO(task.policy)},
    "deep": lambda task: {"algorithm": DeepPILCO(task.policy)},
    "ensemble": lambda task: {"algorithm": DeepPILCO(task.policy), "model": Ensemble()},
    "safe": _safe,
    "mpc": lambda task: {"algorithm": MPC(task.constraints)},
    # References, which tell an error of the model from one of the search or the propagation.
    "true-dynamics": _true_dynamics,
    "mean-only": _default(propagator=MeanOnly()),
    "linearised": _default(propagator=Linearisation()),
    # The default with one part changed.
    "no-plans": _default(plans=0),
    "no-practice": _default(practice=0.0),
    "no-margin": _default(margin=1.0),
    "no-dither": _default(dither=0.0),
    "no-curriculum": _default(horizons=(1.0,), widening=1.0),
    "one-start": _default(starts=1),
    # `gp` with one part changed. These parts are idle while a mechanism explains the data.
    "gp-no-plans": _with_gp({"plans": 0}),
    "no-optimism": _with_gp({"doubt": 1.0}),
    "linear-mean": _with_gp(linear=True),
    "no-symmetry": _with_gp(symmetry=False),
    "no-kinematics": _with_gp(kinematics=False),
    "no-relative-angles": _with_gp(relative=False),
    "no-priors": _with_gp(priors=False),
}
