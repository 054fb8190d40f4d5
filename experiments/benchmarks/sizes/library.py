"""The functions of `pilco`, on the cart-pole. Searches are cut short, as `_ALGORITHMS` shows."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import torch
from gpytorch.kernels import MaternKernel

import pilco
from experiments.benchmarks import cartpole
from experiments.benchmarks.cartpole import TASK
from experiments.benchmarks.sizes.case import Case
from pilco.logs import assess
from pilco.prediction.propagators import Propagator
from pilco.search.objective import Objective
from pilco.search.proposing import frame_for
from pilco.search.situation import Situation
from pilco.utils.lbfgs import value_and_gradient

Call = Callable[[], Any]

COLUMNS = pilco.Columns("t", ["x", "v", "omega", "theta"], ["force"], ["theta"])
WALL = pilco.Bound(0, low=-0.7)

# For each model: how to make it, and the transitions that it usually has.
_MODELS: dict[str, tuple[Callable[[], pilco.Model], int]] = {
    "GP": (pilco.GP, 160),
    "Mechanism": (pilco.PILCO().default_model, 40),
    "KernelGP": (lambda: pilco.KernelGP(MaternKernel(ard_num_dims=6)), 40),
    "DropoutNetwork": (partial(pilco.DropoutNetwork, steps=200), 160),
    "Ensemble": (partial(pilco.Ensemble, steps=200), 160),
}


def _fit(model: str, transitions: int) -> Call:
    return partial(cartpole.situation, _MODELS[model][0](), cartpole.episodes(transitions))


@cache
def _fitted(model: str = "GP") -> Situation:
    return _fit(model, _MODELS[model][1])()


def _rows(rows: torch.Tensor, count: int) -> torch.Tensor:
    return rows[np.arange(count) % len(rows)]


def _predict(model: str, points: int) -> Call:
    return partial(_fitted(model).world.model.predict, _rows(_fitted().data.inputs, points))


def _condition(transitions: int) -> Call:
    world: Any = _fitted().world
    data = pilco.data.transitions(cartpole.episodes(transitions), world.coordinates)
    return partial(world.model.condition, data.inputs, data.changes)


def _diagnose(transitions: int) -> Call:
    first, *others = cartpole.episodes(40 + transitions)
    return partial(pilco.diagnose, pilco.GP(), [first], others, TASK.angles)


def _policy(bumps: int = 40, kind: type[pilco.Policy] = pilco.RBFPolicy) -> pilco.Policy:
    places = _rows(_fitted().data.inputs[:, :-1], bumps)
    return kind.fresh(frame_for(_fitted()), places, np.random.default_rng(0))


def _gradient(
    propagator: Propagator, steps: int = 40, bumps: int = 40, posterior: Any = None
) -> Call:
    world, policy = _fitted().world, _policy(bumps)
    objective = Objective(replace(world, model=posterior or world.model), _TIP, steps, propagator)
    return partial(value_and_gradient, objective.of(policy), policy.vector())


_MATCHING = pilco.MomentMatching()


def _on_posterior(transitions: int) -> Call:
    return _gradient(_MATCHING, posterior=_condition(transitions)())


_PROPAGATORS = [
    Case("MomentMatching", "steps", 40, partial(_gradient, _MATCHING)),
    Case("MomentMatching", "transitions", 160, _on_posterior),
    Case("MomentMatching", "basis functions", 40, lambda n: _gradient(_MATCHING, bumps=n)),
    Case("Linearisation", "steps", 10, partial(_gradient, pilco.Linearisation())),
    Case("MeanOnly", "steps", 40, partial(_gradient, pilco.MeanOnly())),
    Case("Particles", "particles", 32, lambda n: _gradient(pilco.Particles(n))),
]


def _act(kind: type[pilco.Policy], observations: int) -> Call:
    return partial(_policy(kind=kind).act, _rows(_fitted().data.states, observations).numpy())


def _plan(lookahead: int) -> Call:
    world, problem = _fitted().world, _fitted().problem
    planner = pilco.Planner(world, problem.cost, problem.low, problem.high, 40, lookahead, 5)
    return lambda: planner.episode()(np.zeros(4))


def _moment(part: object, method: str, steps: int) -> Call:
    return partial(getattr(part, method), _MATCHING(_fitted().world, _policy(), steps), 1)


_TIP = cartpole.problem().cost
_SPEED = pilco.QuadraticCost([0, 0])
_COSTS = _TIP, _SPEED, pilco.FunctionCost(lambda state, _: state[:, 0] ** 2), _TIP + _SPEED

_QUICK = pilco.PILCO(starts=1, evaluations=5)
_ALGORITHMS: list[pilco.Algorithm] = [
    _QUICK,
    pilco.Classic(evaluations=5),
    pilco.ParticlePILCO(starts=1, evaluations=5),
    pilco.DeepPILCO(starts=1, evaluations=5),
    pilco.SafePILCO([WALL], search=_QUICK),
    pilco.MPC(evaluations=5),
]


def _improve(algorithm: pilco.Algorithm, horizon: int) -> Call:
    fitted = _fitted(type(algorithm.default_model()).__name__)
    situation = replace(fitted, problem=cartpole.problem(horizon))
    return lambda: algorithm.improve(situation, np.random.default_rng(0))


def _track(horizon: int) -> Call:
    situation = replace(_fitted("Mechanism"), problem=cartpole.problem(horizon))
    algorithm = replace(_QUICK, policy=pilco.TrackingPolicy)
    return lambda: algorithm.improve(situation, np.random.default_rng(0))


def _learn(horizon: int) -> Call:
    return partial(replace(TASK, horizon=horizon).learn, trials=1, algorithm=_QUICK, evaluate=None)


def _load(trials: int) -> Call:
    cartpole.save_run(Path("run"), trials)
    return partial(pilco.load, "run")


def _tell(count: int) -> Call:
    problem, episodes = cartpole.problem(), cartpole.episodes(40 * count)

    def call() -> None:
        with pilco.Learner(problem, out=mkdtemp(dir=".")) as learner:
            for episode in episodes:
                learner.tell(episode)

    return call


def _read(rows: int, length: int = 200, clock: bool = False) -> Call:
    table = cartpole.log(rows, length)
    if clock:
        cartpole.with_clock(table).to_csv("log.csv", sep=";", decimal=",", index=False)
    else:
        table.to_csv("log.csv", index=False)
    return partial(pilco.read_log, "log.csv", COLUMNS, 0.05)


def _assess(rows: int) -> Call:
    return partial(assess, _read(rows)().episodes, COLUMNS.coordinates)


CASES = [
    Case("pilco.learn (one short search)", "steps", 4, _learn),
    *(
        Case(f"pilco.{type(each).__name__}.improve (short)", "steps", 4, partial(_improve, each))
        for each in _ALGORITHMS
    ),
    *(
        Case(f"pilco.{name}.fit", "transitions", usual, partial(_fit, name))
        for name, (_, usual) in _MODELS.items()
    ),
    *(Case(f"pilco.{name}.predict", "points", 1000, partial(_predict, name)) for name in _MODELS),
    Case("pilco.TrackingPolicy (short search)", "steps", 10, _track),
    Case("pilco.GP.condition", "transitions", 160, _condition),
    Case("pilco.diagnose", "held-out steps", 40, _diagnose),
    *(case._replace(name=f"pilco.{case.name} (with gradient)") for case in _PROPAGATORS),
    *(
        Case(f"pilco.{type(cost).__name__}.{name}", "steps", 40, partial(_moment, cost, name))
        for cost in _COSTS
        for name in ("mean", "variance")
    ),
    Case("pilco.Constraint.chance", "steps", 40, partial(_moment, WALL, "chance")),
    Case("pilco.RBFPolicy.act", "basis functions", 40, lambda n: partial(_policy(n), np.zeros(4))),
    Case("pilco.RBFPolicy.act", "observations", 100, partial(_act, pilco.RBFPolicy)),
    Case("pilco.LinearPolicy.act", "observations", 100, partial(_act, pilco.LinearPolicy)),
    Case("pilco.Planner.act (first step, short)", "steps ahead", 4, _plan),
    Case("pilco.Learner.tell (saving each)", "episodes", 10, _tell),
    Case("pilco.load", "trials", 10, _load),
    Case("pilco.read_log", "rows", 10_000, _read),
    Case("pilco.read_log (clock, decimal commas)", "rows", 10_000, partial(_read, clock=True)),
    Case("pilco.read_log (episodes of 10 rows)", "rows", 10_000, partial(_read, length=10)),
    Case("pilco.logs.assess", "steps", 200, _assess),
]
