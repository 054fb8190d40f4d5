import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from pilco import LinearPolicy, RBFPolicy, controller
from pilco.circuit import Circuit
from pilco.coordinates import Coordinates
from pilco.gaussian import as_tensor
from pilco.policies import Frame

SIZE = 4


def random_policy(kind, angles, rng, fallback=False):
    origin, log_scale = as_tensor(rng.normal(0, 0.5, (2, SIZE + len(angles))))
    frame = Frame(angles, as_tensor([0, -3]), as_tensor([5, 1]), origin, log_scale.exp())
    if fallback:
        frame = replace(frame, fallback=as_tensor(rng.normal(size=(2, len(origin) + 1))))
    policy = kind.fresh(frame, as_tensor(rng.normal(size=(8, len(origin)))), rng)
    return policy.at(policy.vector() + as_tensor(rng.normal(0, 0.5, len(policy.vector()))))


@pytest.mark.parametrize("kind", [LinearPolicy, RBFPolicy])
@pytest.mark.parametrize(("angles", "fallback"), [((), False), ((3,), True), ((2, 0), False)])
def test_the_export_acts_like_the_policy_and_the_stages_that_planned_it(kind, angles, fallback):
    rng = np.random.default_rng(0)
    policy, observations = random_policy(kind, angles, rng, fallback), rng.normal(size=(50, SIZE))
    act = controller.controller(json.loads(json.dumps(policy.export())))
    circuit = Circuit(SIZE + len(angles))
    wires = policy.wire(circuit, circuit.inputs, [])
    with torch.no_grad():
        planned = circuit.means(Coordinates(SIZE, angles).encode(as_tensor(observations)))

    before, actions = observations.copy(), np.array([act(each) for each in observations])
    assert np.abs(actions - planned[:, wires].numpy()).max() < 1e-12
    assert np.abs(actions - policy.act(observations)).max() < 1e-12
    assert np.array_equal(observations, before)


def test_actions_reach_both_limits_and_never_pass_them():
    rng = np.random.default_rng(0)
    actions = random_policy(LinearPolicy, (), rng).act(rng.normal(0, 10, (5000, SIZE)))
    assert np.all((actions >= [0, -3]) & (actions <= [5, 1]))
    assert np.allclose([actions.min(0), actions.max(0)], [[0, -3], [5, 1]], atol=1e-4)


@pytest.mark.parametrize("observation", [[0, 0, 0], [0] * 5, 0, [0, 0, np.nan, 0]])
def test_a_bad_observation_never_becomes_an_action(observation):
    with pytest.raises(ValueError, match="needs 4 finite numbers"):
        random_policy(RBFPolicy, (3,), np.random.default_rng(0)).act(observation)


def test_an_unknown_kind_is_refused():
    with pytest.raises(ValueError, match="not spline"):
        controller.controller({"kind": "spline"})


def test_the_file_runs_with_numpy_alone():
    policy = random_policy(RBFPolicy, (3,), np.random.default_rng(0))
    script = (
        "import json, runpy, sys\n"
        "sys.modules.update(torch=None, scipy=None, pilco=None)\n"
        "act = runpy.run_path(sys.argv[1])['controller'](json.load(sys.stdin))\n"
        "print(act([1, 2, 0, -1]).tolist())"
    )
    command = [sys.executable, "-c", script, controller.__file__]
    printed = subprocess.check_output(command, input=json.dumps(policy.export()), text=True)
    assert json.loads(printed) == pytest.approx(policy.act([1, 2, 0, -1]), abs=1e-12)
