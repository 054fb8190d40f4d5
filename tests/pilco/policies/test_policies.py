import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pilco import LinearPolicy, RBFPolicy
from pilco.circuit import Circuit
from pilco.coordinates import Coordinates
from pilco.gaussian import as_tensor
from pilco.policies import Frame

FRAME = Frame((1,), *map(as_tensor, ([0, -3], [5, -1], [1, 0, 0, 0], [2, 3, 1, 1])))


@pytest.mark.parametrize("kind", [RBFPolicy, LinearPolicy])
def test_acting_and_planning_use_the_same_map(kind, normal):
    policy = kind.fresh(FRAME, normal(6, 4), np.random.default_rng(0))
    policy, observations = policy.at(normal(len(policy.vector()))), 2 * normal(200, 3)
    circuit = Circuit(4)
    wires = policy.wire(circuit, circuit.inputs, [])
    planned = circuit.means(Coordinates(3, (1,)).encode(observations))[:, wires]
    actions = policy.act(observations.numpy())
    assert_allclose(actions, planned, atol=1e-10)
    assert ((actions >= [0, -3]) & (actions <= [5, -1])).all()


def test_asymmetric_limits_are_reached_at_both_ends():
    policy = LinearPolicy(FRAME, as_tensor(np.zeros((2, 4))), as_tensor([1, -1]) * math.pi / 2)
    assert_allclose(policy.act([0, 0, 0]), [5, -3])
    assert_allclose(replace(policy, bias=-policy.bias).act([0, 0, 0]), [0, -1])
