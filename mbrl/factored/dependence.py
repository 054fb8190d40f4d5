"""Which variables an outcome depends on.

Outcomes and contexts are small whole numbers, one of each for every distinct transition.
"""

import functools
from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy.special import gammaln, logsumexp

from mbrl.arrays import Floats, Ints

Parents = tuple[int, ...]
# The log odds against each dependence, before any data.
SCEPTICISM = 5.0
# The Dirichlet prior's weights, in observations: from nearly certain outcomes to mixed ones.
_WEIGHTS = np.array([[0.3], [2.0], [10.0]])


def numbered(*columns: Ints) -> Ints:
    """Numbers the distinct rows from zero."""
    codes = np.ravel_multi_index(columns, [column.max() + 1 for column in columns])
    return np.unique(codes, return_inverse=True)[1]


def determines(context: Ints, outcome: Ints) -> bool:
    """Whether each context has had only one outcome."""
    latest = np.zeros(context.max() + 1, dtype=np.int64)
    latest[context] = outcome
    return bool((latest[context] == outcome).all())


def frequency(context: Ints, outcome: Ints, hits: Floats) -> Floats:
    """Of each transition's outcome, within its context."""
    cell = numbered(context, outcome)
    return np.bincount(cell, hits)[cell] / np.bincount(context, hits)[context]


def evidence(context: Ints, outcome: Ints, hits: Floats, usual: Floats) -> float:
    """log P(outcomes), if each context has chances of its own (Cooper and Herskovits 1992).

    Their Dirichlet prior has the mean `usual`, which is given for each transition's outcome.
    """
    cell = numbered(context, outcome)
    prior = np.zeros((len(_WEIGHTS), cell.max() + 1))
    prior[:, cell] = _WEIGHTS * usual
    cells = gammaln(prior + np.bincount(cell, hits)) - gammaln(prior)
    contexts = gammaln(_WEIGHTS + np.bincount(context, hits)) - gammaln(_WEIGHTS)
    return logsumexp(cells.sum(axis=1) - contexts.sum(axis=1))


def depends(outcome: Ints, on: Ints, given: Ints, hits: Floats) -> bool:
    """Whether `on` says more about the outcome than `given` does alone."""
    finer = numbered(given, on)
    if determines(given, outcome):
        return False
    usual = frequency(given, outcome, hits)
    gain = evidence(finer, outcome, hits, usual) - evidence(given, outcome, hits, usual)
    return gain > SCEPTICISM


def parents_of(
    outcome: Ints, hits: Floats, context: Callable[[Parents], Ints], variables: int, own: int
) -> Parents:
    """The variables that explain the outcome best; it is the next value of `own`, if that is one.

    While the whole state has determined the outcome, they are the simplest that do so too. A
    variable that only goes along with a cause adds nothing once that is among them.
    """
    everything = tuple(range(variables))
    if determines(context(everything), outcome):

        def score(parents: Parents) -> float:
            cost = context(parents).max() + len(parents) / 2 - (own in parents) / 4
            return -cost if determines(context(parents), outcome) else -np.inf

    else:
        # Most actions leave a variable as it was, so its own value says what is usual.
        bases = {False: (), True: (own,) if own in everything else ()}
        usual = {key: frequency(context(base), outcome, hits) for key, base in bases.items()}

        def score(parents: Parents) -> float:
            fit = evidence(context(parents), outcome, hits, usual[own in parents])
            return fit - SCEPTICISM * len(parents)

    cached = functools.cache(score)

    def climb(parents: Parents) -> Parents:
        """Adds or drops one variable at a time, for as long as that gains."""
        nearby = (tuple(sorted({*parents} ^ {variable})) for variable in everything)
        best = max([parents, *nearby], key=cached)
        return parents if best == parents else climb(best)

    # Causes that act only together, as in exclusive or, are found by starting from all of them.
    few = max((p for size in range(3) for p in combinations(everything, size)), key=cached)
    return max(climb(few), climb(everything), key=cached)
