"""Ways to tell a learner what you already know: a potential, or demonstrations."""

import copy
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from mbrl.arrays import Floats, check_count, check_fraction, finite_array
from mbrl.exact.solvers import solve
from mbrl.mdp import MDP, check_mdp
from mbrl.numbering import Numbering
from mbrl.table import sizes

# state, action, reward, next state, and whether the episode terminated
Transition = tuple[int, int, float, int, bool]
_TIE_BREAK = 1e-9


def shape(mdp: MDP, potential: ArrayLike, gamma: float) -> MDP:
    """The MDP with rewards r + γΦ(s′) − Φ(s), and Φ = 0 at the end (Ng, Harada and Russell 1999).

    Its optimal values are v − Φ, so its optimal policies are the same. Learners do this as they go
    when given a `potential`.
    """
    shaped = copy.copy(check_mdp(mdp))
    phi = np.where(mdp.terminal, 0.0, finite_array("potential", potential, (mdp.states,)))
    gains = mdp.action_values(phi, check_fraction("gamma", gamma)) - phi[:, None]
    shaped.rewards = np.where(mdp.allowed, gains, 0.0)
    return shaped


def demonstrate(
    env: Any,
    teacher: Callable[[int], int],
    episodes: int = 1,
    *,
    time_limit: int = 10_000,
    seed: int | None = None,
) -> list[Transition]:
    """What happens when a teacher, state -> action, acts for some episodes."""
    trace = []
    for episode in range(check_count("episodes", episodes)):
        state, _ = env.reset(seed=None if episode else seed)
        for _ in range(time_limit):
            action = int(teacher(state))
            next_state, reward, terminated, truncated, _ = env.step(action)
            trace.append((state, action, float(reward), next_state, terminated))
            state = next_state
            if terminated or truncated:
                break
    return trace


def q_from_demonstrations(env: Any, trace: Iterable[Transition], gamma: float) -> Floats:
    """Action values (S, A) for a learner's `initial`: the best that the transitions shown allow.

    Actions that were not shown start lower, so the learner follows the teacher until it finds
    something better. The teacher's detours are not copied.
    """
    states, actions = sizes(env)
    numbering, listed = Numbering.of(env), [tuple(transition) for transition in trace]
    if numbering.factored:
        listed = [(numbering.row(s), a, r, numbering.row(t), end) for s, a, r, t, end in listed]
    rows = np.array(listed, dtype=float)
    if rows.ndim != 2 or rows.shape[1] != 5:
        raise ValueError("a trace is a list of (state, action, reward, next state, terminated)")
    first = 0 if numbering.factored else numbering.firsts[0]
    places = rows[:, [0, 1, 3]] - [first, numbering.first_action, first]
    wrong = ((places < 0) | (places >= [states, actions, states]) | (places % 1 != 0)).any(axis=1)
    if wrong.any():
        raise ValueError(
            f"transition {wrong.argmax()} does not fit {states} states and {actions} actions"
        )
    state, action, next_state = places.T.astype(int)
    # The model has one more state, for the end. A trace that is cut short ends there too.
    pair, end = state * actions + action, states
    next_state[(rows[:, 4] > 0) | ~np.isin(next_state, state)] = end
    tries = np.bincount(pair, minlength=(end + 1) * actions)
    counted = sparse.csr_array((1 / tries[pair], (pair, next_state)), shape=(len(tries), end + 1))
    rewards = np.bincount(pair, rows[:, 2] / tries[pair], len(tries)).reshape(-1, actions)
    shown = tries.reshape(-1, actions) > 0
    model = MDP(counted, rewards, allowed=shown, terminal=~shown.any(axis=1))
    solution = solve(model, gamma)
    q = model.action_values(solution.values, gamma)
    if gamma == 1:  # a detour that earns nothing ties with the way ahead
        detours = shown & (np.arange(actions) != solution.policy[:, None])
        q[detours] -= _TIE_BREAK * abs(q[detours])
    # Lower than any real value, a floor would rise wherever the learner wanders, and trap it.
    lowest = q[shown].min()
    bound = min(rows[:, 2].min(), 0) / (1 - gamma) if gamma < 1 else -np.inf
    return np.where(shown, q, max(lowest - abs(lowest) / 2, bound))[:end]
