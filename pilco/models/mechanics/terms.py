"""The terms that a mechanism may have, how likely each is, and how large."""

from collections.abc import Iterator, Sequence
from itertools import combinations, combinations_with_replacement, product

import numpy as np

from pilco.models.mechanics.lagrange import Kind, Shape, Term

# Minus the log odds that a machine has a term, before any data.
CERTAIN, USUAL, COMMON, UNCOMMON, RARE = -np.inf, -3.0, 1.0, 3.0, 6.0
MOST_COEFFICIENTS = 250  # beyond this, the least likely kinds of term are not considered


def candidates(turning: Sequence[bool], inputs: int, dead_zones: bool) -> dict[Term, float]:
    """Each term with its rarity, for joints that turn or slide. Their own inertias come first."""
    terms = dict(_every_term(turning, inputs))
    if dead_zones:
        driven = product(range(len(turning)), range(inputs))
        terms |= {Term(Kind.DEAD, i, j): UNCOMMON for i, j in driven}
    for limit in (RARE, UNCOMMON):
        if sum(term.size for term in terms) > MOST_COEFFICIENTS:
            terms = {term: rarity for term, rarity in terms.items() if rarity < limit}
    return terms


def _every_term(turning: Sequence[bool], inputs: int) -> Iterator[tuple[Term, float]]:
    joints = range(len(turning))
    yield from ((Term(Kind.INERTIA, i, i), CERTAIN) for i in joints)
    for i in joints:
        yield Term(Kind.BIAS, i), UNCOMMON
        yield Term(Kind.VISCOUS, i, i), CERTAIN
        yield Term(Kind.DRY, i, i), UNCOMMON
        yield from ((Term(Kind.INPUT, i, j), COMMON) for j in range(inputs))
    for i, j in combinations(joints, 2):
        yield Term(Kind.INERTIA, i, j), UNCOMMON
        if turning[i] and turning[j]:  # A hinge between two links whose angles are absolute.
            yield Term(Kind.VISCOUS, i, j), UNCOMMON
            yield Term(Kind.DRY, i, j), RARE
    for shape in _shapes(turning):
        if shape.wave or len(shape.slides) > 1:  # A constant slope is a bias.
            yield Term(Kind.POTENTIAL, shape=shape), _potential_rarity(shape)
        if len(shape.wave) < 3:
            for i, j in combinations_with_replacement(joints, 2):
                yield Term(Kind.INERTIA, i, j, shape), _inertia_rarity(i, j, shape)


def _shapes(turning: Sequence[bool]) -> Iterator[Shape]:
    angles = [i for i, turns in enumerate(turning) if turns]
    slides = [i for i, turns in enumerate(turning) if not turns]
    yield from (Shape(((i, 2),)) for i in angles)
    for count in (1, 2, 3):
        for chosen, signs in product(combinations(angles, count), product((1, -1), repeat=count)):
            if signs[0] > 0:
                yield Shape(tuple(zip(chosen, signs, strict=True)))
    yield from (Shape(slides=(i,)) for i in slides)
    yield from (Shape(slides=pair) for pair in combinations_with_replacement(slides, 2))
    yield from (Shape(((i, 1),), (j,)) for i, j in product(angles, slides))


def _potential_rarity(shape: Shape) -> float:
    """Gravity on a link is usual. Springs, and links that ride on others, are less so."""
    if len(shape.wave) == 1 and not shape.slides:
        return USUAL if shape.wave[0][1] == 1 else RARE
    return UNCOMMON if len(shape.wave) < 3 else RARE


def _inertia_rarity(i: int, j: int, shape: Shape) -> float:
    """Two joints are coupled through the angle between them. In a tree of rigid links, a joint's
    own inertia depends only on the positions of others."""
    if i == j:
        return RARE if i in shape.joints or len(shape.joints) > 1 else UNCOMMON
    if shape.slides or any(frequency == 2 for _, frequency in shape.wave):
        return RARE
    return COMMON if shape.joints <= {i, j} else UNCOMMON
