"""The greatest total reward, γ = 1.

No residual bounds the error here, so this is policy iteration, which ends at the exact answer. It
starts from a policy whose total is finite. An action changes only if it is strictly better, so a
later policy can loop for ever only by gaining on each lap, and then the optimum is unbounded.
"""

import numpy as np

from mbrl.arrays import Bools, Ints
from mbrl.exact.bellman import Bellman, Follower
from mbrl.exact.evaluation import least_reward, solve_chain
from mbrl.exact.graph import Predecessors
from mbrl.exact.solution import Solution
from mbrl.mdp import MDP

# A gain is a tie if it is this small a share of the terms that make up its own state's value. Where
# those are so large that the tolerance would suffer, the share falls towards double precision.
_TIE, _ROUNDING = 1e-11, 2e-15
_STEPS = 1000  # over which ties may add up and stay within the tolerance


def total_reward(mdp: MDP, tol: float, max_iterations: int) -> Solution:
    bellman, states = Bellman.of(mdp, 1.0), np.arange(mdp.states)
    predecessors = Predecessors(mdp)
    # Where the process can idle for ever at no cost, no value is below zero.
    idle = predecessors.closed_within(mdp.allowed & (mdp.rewards == 0))
    policy = _finite_policy(mdp, predecessors, idle)
    follower, greedy = Follower(bellman), policy.copy()
    least, tried = least_reward(mdp.rewards), set()
    while True:
        chain, rewards = follower.equations(policy)
        values = solve_chain(chain, rewards, mdp.ending[states, policy], 1.0)
        gain = bellman.apply(values, greedy)[0] - values
        size = least + abs(rewards) + chain @ abs(values)
        tie = np.clip(tol / _STEPS, _ROUNDING * size, _TIE * size)
        tried.add(hash(policy.tobytes()))
        give_up = idle.any(axis=1) & (values < -tie)
        if give_up.any():
            improved = np.where(give_up, idle.argmax(axis=1), policy)
        else:
            improved = np.where(gain > tie, greedy, policy)
        # Only rounding error can bring an earlier policy back.
        settled = hash(improved.tobytes()) in tried
        if settled or len(tried) == max_iterations:
            error = max(gain.max(), 4 * np.spacing(abs(values).max()))
            converged = bool(settled and error <= tol)
            return Solution(values, policy, converged, len(tried), numbering=mdp.numbering)
        policy = improved


def _finite_policy(mdp: MDP, predecessors: Predecessors, idle: Bools) -> Ints:
    """Heads for the end of the episode, or else for somewhere to idle."""
    can_end = (mdp.ending > 0).any(axis=1)
    score = np.where(can_end, 2.0, idle.any(axis=1))
    order, depth = predecessors.search_back(score)
    if (score[depth == 0] == 0).any():
        raise ValueError(
            f"the total reward is unbounded at gamma = 1: from state "
            f"{np.argmax((depth == 0) & (score == 0))} no policy ends the episode or stops earning"
        )
    rank = np.empty(mdp.states, dtype=np.int32)
    rank[order] = np.arange(mdp.states)
    nearer = mdp.continuing.copy()
    own_rank = np.repeat(np.repeat(rank, mdp.actions), np.diff(nearer.indptr))
    nearer.data *= rank[nearer.indices] < own_rank
    progress = nearer.sum(axis=1).reshape(mdp.rewards.shape) + mdp.ending
    return np.where((depth == 0) & ~can_end, idle.argmax(axis=1), progress.argmax(axis=1))
