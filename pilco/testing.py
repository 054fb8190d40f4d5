"""Contracts for your own parts. Each check raises an AssertionError that says what is wrong."""

import json
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pilco.algorithms import Algorithm
from pilco.costs import Cost, SaturatingCost
from pilco.data import Episode
from pilco.gaussian import Gaussian, as_tensor, sobol_normal
from pilco.models import Model
from pilco.policies import LinearPolicy, Policy
from pilco.prediction.propagators import MeanOnly, MomentMatching, Particles, Propagator, samples
from pilco.search.objective import Objective
from pilco.search.optimisers import Optimiser
from pilco.search.problem import Problem
from pilco.search.proposing import frame_for, near_the_data
from pilco.search.situation import Situation
from pilco.stages import Stage
from pilco.utils.lbfgs import value_and_gradient
from pilco.utils.members import accepts, shortcut

STEPS = 10  # in the episodes of the plant that the checks use


def _require(condition: object, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def check_stage(stage: Stage, x: Gaussian, tolerance: float = 0.02) -> None:
    """The stage's moments at x agree with sampling, to that share of the output's spread."""
    points = x.at(sobol_normal(2**15, x.size))
    means, variances = stage.predict(points)
    _require(means.shape == variances.shape == (len(points), stage.outputs), "wrong shapes")
    sampled = Gaussian.fit(torch.cat([points, means], 1))
    spread = (sampled.variance[x.size :] + variances.mean(0)).sqrt()
    output, jacobian = stage.moments(x)
    cov = sampled.cov[x.size :, x.size :] + variances.mean(0).diag()
    for name, ours, theirs, scale in (
        ("mean", output.mean, means.mean(0), spread),
        ("covariance", output.cov, cov, spread.outer(spread)),
        ("Jacobian", x.cov @ jacobian, sampled.cov[: x.size, x.size :], x.sd.outer(spread)),
    ):
        close = ((ours - theirs).abs() <= tolerance * scale + 1e-12).all()
        _require(close, f"the {name} disagrees with sampling: {ours} against {theirs}")


def check_model(model: Model, inputs: Tensor, changes: Tensor, **offers: Any) -> None:
    """The model fits these transitions, and predicts in the form that planning needs.

    Give `structure=` or `episodes=` if its `fit` needs them.
    """
    given = inputs.clone(), changes.clone()
    model.fit(*given, **{name: each for name, each in offers.items() if accepts(model.fit, name)})
    _require(given[0].equal(inputs) and given[1].equal(changes), "fit changed its arguments")

    mean, variance = model.predict(inputs)
    for name, value in (("mean", mean), ("variance", variance)):
        form = isinstance(value, Tensor) and (value.shape, value.dtype)
        wanted = (changes.shape, torch.float64)
        _require(form == wanted, f"the {name} must be a tensor of {wanted}, not {form}")
        _require(value.isfinite().all(), f"the {name} is not finite")
    _require((variance >= 0).all(), "a variance is negative")
    errors, sizes = (mean - changes).square().sum(0), changes.square().sum(0)
    _require((errors <= sizes).all(), "on its own data, it is worse than predicting no change")

    few = inputs[:3].clone().requires_grad_()
    alone = model.predict(few)[0]
    same = torch.allclose(alone, mean[:3], rtol=1e-4, atol=1e-5 * math.sqrt(sizes.max()))
    _require(same, "a row's prediction is random, or depends on the other rows")
    _require(alone.requires_grad, "the mean is not differentiable in the inputs")
    steps = 1e-3 * inputs.std(0).diag()[:, None]
    for column, step in enumerate(steps):
        rise = (model.predict(few + step)[0] - model.predict(few - step)[0]).sum() / 2
        (slope,) = torch.autograd.grad(alone.sum(), few, retain_graph=True)
        agrees = (rise - (slope * step).sum()).abs() <= 0.05 * rise.abs() + 1e-5 * mean.abs().max()
        _require(agrees, f"the gradient by input {column} disagrees with finite differences")

    if draw := shortcut(model, "draw", of="predict"):
        drawn = draw(len(inputs), torch.Generator().manual_seed(0))
        _require(drawn.predict(inputs)[0].equal(drawn.predict(inputs)[0]), "a draw is not fixed")


def check_cost(cost: Cost, x: Gaussian, actions: int = 1, tolerance: float = 0.05) -> None:
    """The cost has a gradient, keeps its bounds, and has moments that agree with sampling.

    `x` is one row of a trajectory: the augmented observation, then that many actions.
    """
    points = x.at(sobol_normal(2**13, x.size))[:, None].requires_grad_()
    values = cost.at(points, actions)
    _require(values.shape == points.shape[:2], f"rows {points.shape} gave costs {values.shape}")
    _require(values.requires_grad, "the cost is not differentiable by PyTorch")
    _require(torch.autograd.grad(values.sum(), points)[0].isfinite().all(), "a slope is not finite")
    least, most = cost.bounds
    _require(least <= values.min() <= values.max() <= most, "the cost leaves its bounds")
    row, sd = Gaussian.stack([x]), values.std()
    gap = (cost.mean(row, actions) - values.mean()).abs()
    _require(gap <= tolerance * sd + 1e-12, "the mean disagrees with sampling")
    if type(cost).variance is not Cost.variance:  # Sigma points give only a rough one.
        gap = (cost.variance(row, actions).sqrt() - sd).abs()
        _require(gap <= tolerance * sd + 1e-12, "the variance disagrees with sampling")


def check_policy(kind: type[Policy]) -> None:
    """A policy of this class acts as it is planned for, can be improved, and survives saving."""
    situation, policy = _situation(), _fresh(kind)
    policy = policy.at(policy.vector() + 0.1 * sobol_normal(1, len(policy.vector()))[0])
    planned = MeanOnly()(situation.world, policy, STEPS)[0].detach()
    seen = torch.cat([situation.world.starts.mean, planned[:-1, :2]]).numpy()
    for name, each in (("policy", policy), ("loaded policy", kind.unpack(*policy.pack()))):
        act = each.episode()
        actions = np.array([act(observation) for observation in seen])
        _require(np.allclose(actions, planned[:, 2:], atol=1e-8), f"the {name} acts otherwise")
    result = value_and_gradient(_objective(MomentMatching()).of(policy), policy.vector())
    _require(result is not None and result[1].any(), "the parameters have no usable gradient")


def check_propagator(propagator: Propagator, tolerance: float = 0.05) -> None:
    """On a linear plant, its mean trajectory is that of many particles, and it has a gradient."""
    world, policy = _situation().world, _fresh(LinearPolicy)
    rows = samples(propagator(world, policy, STEPS), 256).detach()
    _require(
        rows.shape[1:] == (STEPS, 3), f"trajectories must be (n, {STEPS}, 3), not {rows.shape}"
    )
    gap = rows.mean(0) - Particles(4096)(world, policy, STEPS).mean(0)
    _require(gap.abs().max() < tolerance, "the mean trajectory disagrees with sampling")
    result = value_and_gradient(_objective(propagator).of(policy), policy.vector())
    _require(result is not None and result[1].any(), "the policy has no usable gradient")


def check_optimiser(optimiser: Optimiser, evaluations: int = 50) -> None:
    """It lowers the objective, says by how much, and leaves the policy it was given as it was."""
    goal, policy = _objective(MomentMatching()), _fresh(LinearPolicy)
    before = policy.vector()
    value, better = optimiser(goal, policy, evaluations)
    _require(policy.vector().equal(before), "it changed the policy that it was given")
    _require(
        math.isclose(value, goal(better).item(), rel_tol=1e-6), "its value is not the policy's"
    )
    _require(value < goal(policy), "it did not lower the objective")


def check_algorithm(algorithm: Algorithm) -> None:
    """It proposes a policy that acts within the limits, and the same one for the same seed."""
    situation = _situation(algorithm.default_model())
    first, again = (algorithm.improve(situation, np.random.default_rng(0)) for _ in range(2))
    shape = tuple(first.prediction.shape)
    _require(shape[1:] == (STEPS, 3), f"the prediction must be (n, {STEPS}, 3), not {shape}")
    _require(math.isfinite(first.predicted_cost), "the predicted cost is not finite")
    _require(first.prediction.equal(again.prediction), "it depends on more than its arguments")
    json.dumps(first.details)
    if first.policy is not None:
        action = np.asarray(first.policy.episode()(np.zeros(2)))
        _require(action.shape == (1,) and abs(action) <= 1, f"{action} is no action in [-1, 1]")
        first.policy.pack()


class _Trolley:
    """A position and its velocity, pushed by one action."""

    def fit(self, inputs: Tensor, changes: Tensor) -> None:
        """The equations are known."""

    def predict(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        mean = inputs @ as_tensor([[0.0, 0.0], [0.2, -0.1], [0.02, 0.2]])
        return mean, torch.full_like(mean, 1e-6)


def _situation(model: Model | None = None) -> Situation:
    rng, episodes = np.random.default_rng(0), []
    for actions in as_tensor(rng.uniform(-1, 1, (4, STEPS, 1))):
        states = [as_tensor([0, 0])]
        for action in actions:
            states.append(states[-1] + _Trolley().predict(torch.cat([states[-1], action]))[0])
        episodes.append(Episode(rng.normal(torch.stack(states), 0.001), actions))
    start, cost = Gaussian([0, 0], 0.01 * np.eye(2)), SaturatingCost([0.5, 0], [0.5, 2])
    problem = Problem(cost, start, [-1], [1], STEPS)
    return Situation.fitted(problem, model or _Trolley(), episodes)


def _fresh(kind: type[Policy]) -> Policy:
    situation = _situation()
    return near_the_data(situation, kind, frame_for(situation), 5, np.random.default_rng(0))


def _objective(propagator: Propagator) -> Objective:
    situation = _situation()
    return Objective(situation.world, situation.problem.cost, STEPS, propagator)
