import math

import numpy as np
import pytest
import torch

from pilco.coordinates import Coordinates
from pilco.models.mechanics.lagrange import Kind, Shape, Term, accelerations, balance
from pilco.models.mechanics.motion import Motion
from pilco.stages import Flow, Formula


def motion_of(plant, error=0.0, substeps=3):
    """A model with a plant's true equations. Each coefficient is uncertain by that share."""
    links, actions = plant.links, len(plant.limits)
    inertia, moments, order, _ = links._mechanics
    size, cart, turned = len(moments), int(links.cart_mass is not None), math.cos(links.hanging)
    known = {Term(Kind.VISCOUS): [links.friction]}
    known |= {Term(Kind.INPUT, i, i): [1] for i in range(actions)}
    for i in range(size):
        known[Term(Kind.INERTIA, i, i)] = [inertia[i, i]]
        if i >= cart:
            gravity = -turned * links.gravity * moments[i]
            known[Term(Kind.POTENTIAL, shape=Shape(((i, 1),)))] = [gravity, 0]
        for j in range(i):
            wave, sign = (((i, 1),), turned) if j < cart else (((i, 1), (j, -1)), 1)
            known[Term(Kind.INERTIA, i, j, Shape(wave))] = [sign * inertia[i, j], 0]

    def rates(x):
        q, w = x[:size], [each.clip(-100, 100) for each in x[size : 2 * size]]
        u, coefficients = x[2 * size : 2 * size + actions], x[2 * size + actions :]
        equations = balance(list(known), coefficients, q, w, u, [1] * size)
        return [
            plant.step * each for each in w + accelerations(equations, 0.01 * inertia.diagonal())
        ]

    values = torch.from_numpy(np.concatenate(list(known.values()), dtype=float))
    deviations = torch.diag(error * values)[error * values != 0]
    formula = Formula.trace(rates, 2 * size + actions + len(values))
    coordinates = Coordinates(links.size, tuple(links.angles))
    encoded = len(coordinates.encoded)
    reads = [encoded + actions + links.angles.index(i) if i in links.angles else i for i in order]
    return Motion(
        Flow(formula, substeps, values[None], deviations),
        (*reads, *range(encoded, encoded + actions)),
        tuple(order),
        links.size,
        coordinates.waves,
    )


@pytest.fixture
def true_motion():
    return motion_of
