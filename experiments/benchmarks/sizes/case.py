"""One thing that users call, and how to make its input at any size."""

from collections.abc import Callable
from typing import NamedTuple


class Case(NamedTuple):
    """It is prepared in an empty working directory, and its call may be made many times."""

    name: str  # as users write it, such as "mbrl.solve" or "pilco fit"
    unit: str  # what the size counts, such as "states"
    usual: int
    prepare: Callable[[int], Callable[[], object]]  # from a size to the call that is timed
