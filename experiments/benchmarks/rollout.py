"""The value and gradient of a rollout case, by the objective that learning uses.

A case is a JSON file in the form that `tests/data/toolbox/README.md` describes.
"""

import time
from typing import Any

import torch

from pilco import Gaussian, MomentMatching, SaturatingCost
from pilco.gaussian import as_tensor
from pilco.models import Hyperparameters, Posterior
from pilco.models.gp.posterior import exact, fitc
from pilco.policies import POLICIES, Frame, Policy
from pilco.prediction.world import World
from pilco.search.objective import Objective
from pilco.structure import Structure
from pilco.utils.lbfgs import value_and_gradient
from pilco.utils.threads import one_blas_thread


def _posterior(gp: dict[str, Any]) -> Posterior:
    inputs, outputs = as_tensor(gp["inputs"]), []
    for a, targets in enumerate(as_tensor(gp["targets"]).T):
        lengthscales = as_tensor(gp["lengthscales"][a])
        kernel = Hyperparameters(lengthscales, gp["signal_sd"][a], gp["noise_sd"][a])
        if "inducing_inputs" in gp:
            outputs.append(fitc(kernel, inputs, targets, as_tensor(gp["inducing_inputs"]), 1e-6))
        else:
            outputs.append(exact(kernel, inputs, targets))
    return Posterior.of(outputs)


def read_case(case: dict[str, Any], compiled: bool = True) -> tuple[Objective, Policy]:
    start = Gaussian([case["initial_mean"]], [case["initial_cov"]])
    structure = Structure(angles=tuple(case["angles"]), size=start.size)
    world, coordinates = (
        World(structure, _posterior(case["dynamics"]), start),
        structure.coordinates,
    )
    limit, ones = as_tensor(case["max_action"]), as_tensor([1] * len(coordinates.encoded))
    frame = Frame(coordinates.angles, -limit, limit, torch.zeros_like(ones), ones)
    parameters = {key: as_tensor(value) for key, value in case["policy"].items() if key != "kind"}
    policy = POLICIES[case["policy"]["kind"]](frame, **parameters)
    cost = SaturatingCost(**case["cost"])
    return Objective(world, cost, case["horizon"], MomentMatching(compiled)), policy


def measure(case: dict[str, Any], compiled: bool = True) -> dict[str, Any]:
    """The value, the gradient, and the best time of five on one thread."""
    with one_blas_thread():
        objective, policy = read_case(case, compiled)
        times = []
        for _ in range(6):  # The first loads the kernels.
            began = time.perf_counter()
            result = value_and_gradient(objective.of(policy), policy.vector())
            times.append(time.perf_counter() - began)
    if result is None:
        raise ValueError("the case's value or gradient is not finite")
    gradient = {name: each.tolist() for name, each in policy.at(result[1]).parameters.items()}
    return {"value": result[0], "gradient": gradient, "seconds": min(times)}
