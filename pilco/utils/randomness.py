"""Random numbers that depend on nothing that happened before, so that a run can resume."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import numpy as np
import torch

from pilco.utils.checks import whole


class Stream(IntEnum):
    START, EPISODE, FIT, SEARCH, GLIMPSE = range(5)

    def rng(self, seed: int, index: int = 0) -> np.random.Generator:
        return np.random.default_rng([whole("the seed", seed, 0), self, index])


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the global generators, which a user's model may draw from, and then restore them."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            np.random.seed(seed)  # noqa: NPY002
            random.seed(seed)
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
