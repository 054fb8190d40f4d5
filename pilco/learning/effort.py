"""A rough estimate of a trial's processor time, so that a slow problem comes as no surprise."""

import logging

from pilco.models.gp.model import usual_points
from pilco.search.problem import Problem

log = logging.getLogger(__name__)

SECONDS_A_TERM = 7e-11  # in a rollout with its gradient, on one core of an AMD EPYC
ROLLOUTS = 600  # over the whole horizon, in a search from random policies
WORTH_A_WARNING = 600.0  # seconds


def trial_seconds(problem: Problem, transitions: int) -> float:
    """For moment matching on a GP, which visits every pair of points for every pair of outputs."""
    pairs, points = (
        problem.size * (problem.size + 1) / 2,
        min(usual_points(problem.size), transitions),
    )
    terms = problem.horizon * pairs * points**2 * (problem.size + problem.actions + 10)
    return ROLLOUTS * SECONDS_A_TERM * terms


def warn_if_slow(problem: Problem, transitions: int) -> None:
    """Judged by the data after two more episodes."""
    if (seconds := trial_seconds(problem, transitions + 2 * problem.horizon)) > WORTH_A_WARNING:
        log.warning(
            "With %d entries, %d actions and %d steps, a trial on a GP may take about %.1f CPU "
            "hours. A shorter horizon, a larger repeat or GP(inducing=30) makes it quicker.",
            *(problem.size, problem.actions, problem.horizon, seconds / 3600),
        )
