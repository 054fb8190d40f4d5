"""Policies and planners as plain data and tensors, for saved runs."""

from dataclasses import asdict, dataclass
from typing import Any, NoReturn

from torch import Tensor

from pilco.constraints import Constraint, Violation
from pilco.coordinates import Coordinates
from pilco.costs import Cost, CostSum, QuadraticCost, SaturatingCost
from pilco.gaussian import Gaussian
from pilco.models import Posterior
from pilco.models.relative import RelativeAngles
from pilco.planner import Planner
from pilco.policies import POLICIES, Frame, Policy
from pilco.stages import Affine, Expansion
from pilco.world import World

Groups = dict[str, dict[str, Tensor]]
_LABELS = {kind + end: POLICIES[kind] for kind in POLICIES for end in ("", "+fallback")}
KINDS = {*_LABELS, "planner", None}


@dataclass(frozen=True)
class _Absent(Cost):
    """Stands for a user's model or cost in a planner that was loaded. Code is never stored."""

    kind: str

    def predict(self, *_: Any) -> NoReturn:
        raise ValueError(
            f"this planner needs its {self.kind}, which is code and was not saved; resume the run "
            "with a Learner and use its controller()"
        )

    def at(self, points: Tensor, actions: int, first: int = 0) -> NoReturn:
        self.predict()

    def settings(self) -> dict[str, Any]:
        return {"kind": self.kind}


def _tensors(part: object) -> dict[str, Tensor]:
    return {name: value for name, value in vars(part).items() if isinstance(value, Tensor)}


def pack(policy: Policy | Planner | None) -> tuple[dict[str, Any], Groups]:
    """A trial's keys in the manifest, and its tensors."""
    if policy is None:
        return {"policy": None}, {}
    if isinstance(policy, Policy):
        return {"policy": policy.label}, {
            "frame": _tensors(policy.frame),
            "policy": policy.parameters,
        }

    world, model = policy.world, policy.world.model
    groups = {"planner": _tensors(policy), "world": _tensors(world), "starts": vars(world.starts)}
    plain = {
        name: getattr(policy, name) for name in ("horizon", "lookahead", "evaluations", "risk")
    }
    plain |= {"cost": policy.cost.settings(), "coordinates": asdict(world.coordinates)}
    plain |= {"doubt": world.doubt, "violation": policy.violation and policy.violation.settings()}
    if isinstance(model, Posterior):
        groups |= {"expansion": _tensors(model.expansion), "trend": _tensors(model.trend)}
        plain["model"] = {"sizes": model.expansion.sizes, "relative": model.relative.columns}
    else:
        plain["model"] = {"kind": getattr(model, "kind", type(model).__name__)}
    return {"policy": "planner", "planner": plain}, groups


def unpack(entry: dict[str, Any], groups: Groups, angles: list[int]) -> Policy | Planner | None:
    if entry["policy"] != "planner":
        kind = entry["policy"]
        return kind and _LABELS[kind](Frame(tuple(angles), **groups["frame"]), **groups["policy"])

    plain = dict(entry["planner"])
    about, layout, doubt = (plain.pop(name) for name in ("model", "coordinates", "doubt"))
    model: Posterior | _Absent = _Absent(about.get("kind", ""))
    if "sizes" in about:
        model = Posterior(
            Expansion(**groups["expansion"], sizes=tuple(about["sizes"])),
            Affine(**groups["trend"]),
            RelativeAngles(tuple(map(tuple, about["relative"]))),
        )
    coordinates = Coordinates(layout["size"], tuple(angles), tuple(map(tuple, layout["circles"])))
    starts, noise = Gaussian(**groups["starts"]), groups["world"]["sensor_noise"]
    plain |= {name: plain[name] and _cost(**plain[name]) for name in ("cost", "violation")}
    plain |= groups["planner"]
    return Planner(World(coordinates, model, starts, noise, doubt), **plain)


def _cost(kind: str, **settings: Any) -> Cost:
    match kind:
        case "SaturatingCost":
            return SaturatingCost(**settings)
        case "QuadraticCost":
            return QuadraticCost(**settings)
        case "CostSum":
            return CostSum([_cost(**part) for part in settings.pop("parts")], **settings)
        case "Violation":
            return Violation([Constraint(**each) for each in settings["constraints"]])
    return _Absent(kind)
