"""Parts as plain data and tensors, which is how a run saves them. Code is never stored."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from torch import Tensor

Groups = dict[str, dict[str, Tensor]]


class Packed(NamedTuple):
    plain: dict[str, Any]  # for the manifest
    groups: Groups  # for the trial's file, where a tensor is named "group.name"


def tensors_of(part: object) -> dict[str, Tensor]:
    return {name: value for name, value in vars(part).items() if isinstance(value, Tensor)}


def class_name(part: object) -> str:
    """The name under which a part is saved."""
    return getattr(part, "absent_class", type(part).__name__)


@dataclass(frozen=True, eq=False)
class Absent:
    """Stands in a loaded run for a policy, model or cost whose code was not supplied."""

    absent_class: str
    packed: Packed

    def pack(self) -> Packed:
        return self.packed

    def settings(self) -> dict[str, Any]:
        return self.packed.plain

    def refuse(self, *_: Any) -> NoReturn:
        raise ValueError(
            f"this needs its {self.absent_class}, which is code and was not saved. Give a policy's "
            "class to pilco.load as `classes`; for a planner, give your cost and model to run.plan"
        )

    __call__ = act = episode = export = predict = at = mean = widened = refuse
    moves, bounds = False, (-math.inf, math.inf)
