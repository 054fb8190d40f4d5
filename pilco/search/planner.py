"""Receding-horizon control: a policy that plans afresh at every step."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from torch.nn.functional import pad

from pilco.circuit import Circuit, Wires
from pilco.coordinates import wrap
from pilco.costs import Cost, Violation
from pilco.costs.restoring import restored_cost
from pilco.gaussian import Gaussian, as_tensor
from pilco.models import SAVED_PREDICTORS
from pilco.policies import Controller, Interface
from pilco.prediction.propagators import MomentMatching
from pilco.prediction.world import OpenLoop, World
from pilco.stages import Affine
from pilco.structure import Structure
from pilco.utils.lbfgs import Minimum, lbfgs
from pilco.utils.members import shortcut
from pilco.utils.packing import Absent, Groups, Packed, class_name, tensors_of

FRESH_STARTS = 6
TOLERANCE, MEMORY = 1e-3, 10  # of L-BFGS. At 5e-3, a third of the cart-pole's episodes fail.
REHEARSALS = 3  # simulated episodes behind an estimate of risk
UNUSUAL, IMPLAUSIBLE = 5.0, 10.0  # standard deviations, of a start and of a transition

# From a transition (observation, action, next observation) to the world that has taken it in.
Learn = Callable[[Tensor, Tensor, Tensor], World]


@dataclass(frozen=True, eq=False)
class Planner:
    """Minimises the expected cost of the next `lookahead` actions, and applies the first.

    A plan starts from the last one, so the planner has a memory. `act` starts over by itself when
    the observation is not where the last plan led; `episode` gives a controller with its own.
    """

    plans: ClassVar = True  # and so is slow to test

    world: World
    cost: Cost
    low: Tensor  # (actions,)
    high: Tensor  # (actions,)
    horizon: int
    lookahead: int
    evaluations: int
    violation: Violation | None = None
    risk: float = 0.05
    least: float = 0.0  # A step's cost is measured from this,
    unit: float = 1.0  # and in multiples of this, so that its scale does not matter.
    interface: Interface = Interface()
    openings: Tensor | None = None  # (components, plan): for the means of the world's starts

    def prepared(self) -> Planner:
        """With a plan for each start, so that an episode's first step is as quick as the rest."""
        plans = [self.search(mean.cpu(), 0, None).point for mean in self.world.starts.mean]
        return replace(self, openings=torch.stack(plans))

    def episode(self, learn: Learn | None = None) -> Controller:
        """A controller for one episode, to call at every step of the environment."""
        return self.interface.hold(_Receding(self, learn), self.low, self.high)

    def act(self, observation: ArrayLike) -> NDArray[np.float64]:
        """The action for one observation."""
        if self.world.structure.delay or self.world.structure.hidden:
            raise ValueError("this planner remembers its last steps, so run it by episode()")
        return self._current(observation)

    def __call__(self, observation: ArrayLike) -> NDArray[np.float64]:
        return self.act(observation)

    @cached_property
    def _current(self) -> _Receding:
        return _Receding(self, restarts=True)

    @cached_property
    def _step(self) -> tuple[Circuit, Wires, bool]:
        """One step of a plan, its watched wires, and whether the last of them is its price."""
        world, size = _seen_at(self.world, self.world.starts.mean[0]), self.world.starts.size
        circuit, watched = world.step(_Scaled(self.low, self.high), world.matching)
        if self.violation is None and not world.structure.wraps:
            longer = Circuit(len(circuit.inputs))
            longer.nodes, longer.size = list(circuit.nodes), circuit.size
            if cost := self.cost.wire(longer, watched[size:], len(self.low)):
                scale, shift, zero = as_tensor([[1.0], [-self.least], [0.0]]) / self.unit
                price = longer.add(Affine(scale[None], shift, zero), cost)
                return longer, watched[:size] + price, True
        return circuit, watched, False

    def actions(self, plan: Tensor) -> Tensor:
        """The actions (lookahead, actions) of a plan, which is flat and scaled to [-1, 1]."""
        return torch.lerp(self.low, self.high, (plan.view(-1, len(self.low)) + 1) / 2)

    def search(self, state: Tensor, step: int, warm: Tensor | None) -> Minimum:
        """The best plan from a state (state,) at that step of the episode."""
        actions, steps, start = len(self.low), self.lookahead, _seen_at(self.world, state).starts
        # A fixed goal is planned for as if the episode never ended, and a moving one to its end.
        first, steps = (step, min(steps, self.horizon - step)) if self.cost.moves else (0, steps)
        circuit, watched, priced = self._step

        def objective(plan: Tensor) -> Tensor:
            out = circuit.rollout(start, steps, watched, plan.view(-1, actions)[:steps])
            if priced:
                return out.mean[..., -1].sum()
            rows = self.world.rows(out)
            total = (self.cost.mean(rows, actions, first) - self.least).sum() / self.unit
            if self.violation is not None:
                # An exact penalty: the steps of an episode share the risk equally.
                chances = self.violation.mean(rows, actions) * self.horizon / self.risk
                total = total + (chances - 1).relu().log1p().sum() * self.lookahead
            return total

        def improve(plan: Tensor, evaluations: int) -> Minimum:
            return lbfgs(objective, plan, evaluations, [(-1, 1)] * len(plan), TOLERANCE, MEMORY)

        if warm is None and (warm := self._opening(state, first)) is None:
            shape = FRESH_STARTS, self.lookahead * actions
            draws = as_tensor(np.random.default_rng(step).uniform(-1, 1, shape))
            results = [improve(draw, 2 * self.evaluations) for draw in draws]
            warm = min(results, key=lambda result: result.value).point
        return improve(warm, self.evaluations)

    def _opening(self, state: Tensor, step: int) -> Tensor | None:
        """The prepared plan for the nearest start, if the state could have come from that."""
        if self.openings is None or step:
            return None
        starts, turning = self.world.on("cpu").starts, self.world.coordinates.turning
        gaps = state - starts.mean
        gaps[:, turning] = wrap(gaps[:, turning])
        spread = starts.sd + self.world.structure.seen_noise(len(state)) + 1e-12
        distance, nearest = (gaps / spread).abs().amax(1).min(0)
        return self.openings[nearest] if distance < UNUSUAL else None

    def simulate(
        self, world: World, rng: np.random.Generator | None = None
    ) -> tuple[Tensor, Tensor]:
        """One episode on a model: the states (horizon + 1, state) and actions (horizon, actions).

        Without random numbers it follows the model's mean from the first of the starts.
        """

        def normal(size: int) -> Tensor:
            return as_tensor(np.zeros(size) if rng is None else rng.standard_normal(size))

        world, decide, noise = world.on("cpu"), _Receding(self), world.structure.state_noise
        disturbance = world.structure.on_state(world.structure.process_noise)
        starts = world.starts.at(normal(world.starts.size)[None])[0]
        states, actions = [starts[0 if rng is None else rng.integers(len(starts))]], []
        for _ in range(self.horizon):
            measured = states[-1][: len(noise)] + noise * normal(len(noise))
            seen = world.reported(world.coordinates.augment(measured))[: world.coordinates.size]
            actions.append(as_tensor(decide(seen)))
            with torch.no_grad():
                mean, variance = world.change(torch.cat([states[-1], actions[-1]])[None])
            change = mean + (variance + disturbance**2).sqrt() * normal(len(noise))
            states.append(world.advanced(states[-1][None], actions[-1][None], change)[0])
        return torch.stack(states), torch.stack(actions)

    def risk_of(self, violation: Violation, world: World) -> float:
        """Each step's chance of a violation, summed along a few simulated episodes.

        By Boole's inequality, its expectation is at least the chance of any violation.
        """
        total = 0.0
        for seed in range(REHEARSALS):
            states, actions = self.simulate(world, np.random.default_rng(seed))
            for state, action in zip(states, actions, strict=False):
                after = MomentMatching()(_seen_at(world, state), OpenLoop(action[None]), 1)
                total += violation.mean(after, len(action)).nan_to_num(1).item()
        return min(1.0, total / REHEARSALS)

    def pack(self) -> Packed:
        """The model is saved too, unless it is a user's code."""
        world, pack_model = self.world, shortcut(self.world.model, "pack", of="predict")
        model, groups = pack_model() if pack_model else Packed({}, {})
        numbers = ("horizon", "lookahead", "evaluations", "risk", "least", "unit")
        plain = {name: getattr(self, name) for name in numbers} | {
            "cost": self.cost.settings(),
            "violation": self.violation and self.violation.settings(),
            "interface": asdict(self.interface),
            "structure": asdict(world.structure),
            "variance_scale": world.variance_scale,
            "model": {"kind": class_name(world.model)} | model,
        }
        return Packed(plain, groups | {"planner": tensors_of(self), "starts": vars(world.starts)})

    @classmethod
    def unpack(cls, plain: dict[str, Any], groups: Groups) -> Planner:
        plain = plain | groups["planner"] | {"interface": Interface(**plain["interface"])}
        plain |= {
            name: plain[name] and restored_cost(plain[name]) for name in ("cost", "violation")
        }
        about, structure = plain.pop("model"), Structure(**plain.pop("structure"))
        kind = SAVED_PREDICTORS.get(about["kind"])
        model = kind.unpack(about, groups) if kind else Absent(about["kind"], Packed(about, {}))
        if "world" in groups:  # Format 1 keeps the sensor's noise among the tensors.
            structure = structure.with_state_noise(groups["world"]["sensor_noise"])
        starts = Gaussian(**groups["starts"])
        return cls(World(structure, model, starts, plain.pop("variance_scale")), **plain)


class _Scaled(NamedTuple):
    """Open-loop control by a plan's own numbers, which lie within ±1."""

    low: Tensor
    high: Tensor

    def drive(self, steps: int) -> Tensor:
        return self.low.expand(steps, -1)

    def wire(self, circuit: Circuit, encoded: Wires, driven: Wires) -> Wires:
        half = (self.high - self.low) / 2
        return circuit.add(Affine(half.diag(), self.low + half, 0 * half), driven)


def _seen_at(world: World, state: Tensor) -> World:
    """The world that starts at a measured state. No action of a plan reads the sensor again."""
    cov = world.structure.seen_noise(len(state)).square().diag()
    starts = Gaussian(*(each[None].to(world.starts.mean) for each in (state, cov)))
    return replace(world, starts=starts, structure=replace(world.structure, noise=None))


class _Receding:
    """A planner's clock and memory, for one episode."""

    def __init__(self, planner: Planner, learn: Learn | None = None, restarts: bool = False):
        self.planner, self.learn, self.restarts, self.step = planner, learn, restarts, 0
        self.last: tuple[Tensor, Tensor, Tensor] | None = None  # observation, state and plan

    def __call__(self, observation: ArrayLike) -> NDArray[np.float64]:
        seen, world = as_tensor(observation), self.planner.world
        if seen.shape != (size := world.coordinates.size,) or not seen.isfinite().all():
            raise ValueError(f"the planner needs {size} finite numbers, not {seen}")
        plant, warm = world.coordinates.states(seen), None
        state = pad(plant, (0, world.starts.size - len(plant)))
        if self.last is not None:
            seen_before, before, plan = self.last
            action = self.planner.actions(plan)[0]
            move, turning = plant - before[: len(plant)], world.coordinates.turning
            move[turning] = wrap(move[turning])
            state = torch.cat([plant, world.coordinates.remembered(before, action, move)])
            if not self.restarts or self._follows(before, action, plant):
                warm = pad(plan[len(action) :], (0, len(action)))
            if self.learn is not None:
                self.planner = replace(self.planner, world=self.learn(seen_before, action, seen))
        plan = self.planner.search(state, self.step, warm).point
        self.last, self.step = (seen, state, plan), (self.step + 1) % self.planner.horizon
        return self.planner.actions(plan)[0].numpy()

    @torch.no_grad()
    def _follows(self, before: Tensor, action: Tensor, after: Tensor) -> bool:
        """Whether the model finds the transition plausible."""
        world = replace(self.planner.world, variance_scale=1.0)
        mean, variance = world.change(torch.cat([before, action])[None])
        surprise = after - before[: len(after)] - mean[0]
        surprise[world.coordinates.turning] = wrap(surprise[world.coordinates.turning])
        expected = variance[0] + 2 * world.structure.state_noise**2
        expected += world.structure.on_state(world.structure.process_noise) ** 2
        return bool((surprise.square() <= IMPLAUSIBLE**2 * expected).all())
