"""Numbers and examples are those of Sutton and Barto (2018)."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import sparse

import mbrl
from envs import discrete
from experiments.benchmarks import discrete as benchmarks

read = mbrl.MDP.from_gymnasium
SOLVERS = [mbrl.solve, mbrl.value_iteration, mbrl.policy_iteration, mbrl.modified_policy_iteration]


@pytest.mark.parametrize("evaluate", [mbrl.evaluate, mbrl.evaluate_iteratively])
def test_random_policies(evaluate):
    top = evaluate(read(discrete.gridworld()), gamma=0.9)[:5]
    assert top == approx([3.3090, 8.7893, 4.4276, 5.3224, 1.4922], abs=1e-4)
    corners = evaluate(read(discrete.corner_gridworld()), gamma=1)[:8]
    assert corners == approx([0, -14, -20, -22, -14, -18, -20, -20], abs=1e-6)
    short, long = read(discrete.random_walk()), read(discrete.random_walk(19, -1))
    assert evaluate(short, gamma=1)[1:-1] == approx(np.arange(1, 6) / 6, abs=1e-6)
    assert evaluate(long, gamma=1)[1:-1] == approx(np.arange(-9, 10) / 10, abs=1e-6)


@pytest.mark.parametrize("solve", SOLVERS)
def test_optimal_values(solve, taxi):
    top = solve(read(discrete.gridworld()), 0.9).values[:5]
    assert top == approx([21.9775, 24.4194, 21.9775, 19.4194, 17.4775], abs=1e-4)
    gambler = solve(read(discrete.gambler()), 1).values[[25, 50, 51, 99]]
    assert gambler == approx([0.16, 0.4, 0.403098437, 0.964332967], abs=1e-9)
    for env, gamma, expected in [
        (discrete.windy_gridworld(), 1, -15),
        (discrete.windy_gridworld(kings_moves=True), 1, -7),
        (gym.make("CliffWalking-v1"), 1, -13),
        (discrete.dyna_maze(), 0.95, 0.95**13),
        (taxi, 1, 7.93),
        (taxi, 0.99, 6.327464),
        (gym.make("FrozenLake-v1"), 0.99, 0.5420259),
        (gym.make("FrozenLake-v1"), 1, 14 / 17),
    ]:
        mdp = read(env)
        solution = solve(mdp, gamma, tol=1e-8)
        assert solution.converged
        assert solution.values @ mdp.start == approx(expected, abs=1e-6)
        assert mbrl.evaluate(mdp, solution.policy, gamma=gamma) == approx(solution.values, abs=1e-6)


def test_exploring_on_the_cliff():
    mdp = read(gym.make("CliffWalking-v1"))
    q = mdp.action_values(mbrl.solve(mdp, 1).values, 1)
    best = q == q.max(axis=1, keepdims=True)
    exploring = 0.025 + 0.9 * best / best.sum(axis=1, keepdims=True)
    assert mbrl.evaluate(mdp, exploring, gamma=1)[36] == approx(-50.80, abs=0.005)
    # The best ε-soft policy is the best policy in a world that garbles its actions.
    garble = 0.025 + 0.9 * np.eye(4)
    transitions = sparse.kron(sparse.eye(48), garble) @ mdp.transitions
    soft = mbrl.MDP(transitions, mdp.rewards @ garble, terminal=mdp.terminal)
    assert mbrl.solve(soft, 1).values[36] == approx(-20.7077, abs=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_random_mdps_agree_with_quantecon(seed, random_mdp):
    mdp, gamma = random_mdp(seed, 30, ends=seed % 2), [0.5, 0.95, 0.999][seed % 3]
    exact = benchmarks.quantecon_problem(mdp, gamma).solve("policy_iteration").v
    for solve, tol in itertools.product(SOLVERS, (1e-2, 1e-7)):
        assert abs(solve(mdp, gamma, tol).values - exact).max() <= tol


@pytest.mark.parametrize("gamma", [0, 0.9, 0.9999])
def test_the_tolerance_holds_on_every_route_that_solve_takes(gamma):
    fast = benchmarks.random_mdp(2000)
    maze = read(discrete.Maze(discrete.random_map(40, seed=0), slip=0.3, step_reward=-1))
    noise = np.random.default_rng(0).random(maze.rewards.shape)
    for mdp in [
        fast,
        mbrl.MDP(fast.transitions, fast.rewards, terminal=[0]),
        benchmarks.random_mdp(1000, successors=1),
        maze,
        mbrl.MDP(maze.transitions, noise),
        mbrl.MDP(maze.transitions, noise > 0.995),
        mbrl.MDP(maze.transitions, -noise, terminal=maze.terminal),
        read(discrete.random_walk(1000)),
    ]:
        solution = mbrl.solve(mdp, gamma, tol=1e-4)
        exact = mbrl.policy_iteration(mdp, gamma, tol=1e-6).values
        assert abs(solution.values - exact).max() <= 1.01e-4


@pytest.mark.parametrize("successors", [1, 2, 5])
def test_large_chains_agree_with_a_dense_solve(successors):
    """With one successor, the chain is trees that hang from loops or lead to the end."""
    chain = benchmarks.random_mdp(600, actions=1, successors=successors)
    chain = mbrl.reward_process(chain.transitions, chain.rewards, terminal=[0, 1])
    exact = np.linalg.solve(np.eye(600) - 0.999 * chain.continuing.toarray(), chain.rewards[:, 0])
    assert mbrl.evaluate(chain, gamma=0.999) == approx(exact, abs=1e-8)


def test_the_shortest_way_across_a_large_grid():
    grid = discrete.Maze("S" + "." * 29 + "\n" + ("." * 30 + "\n") * 28 + "G" * 30, step_reward=-1)
    assert mbrl.solve(read(grid), 1).values[0] == -29 + 1


def test_an_environment_is_not_an_mdp():
    for call in (mbrl.solve, mbrl.finite_horizon, mbrl.average_reward):
        with pytest.raises(ValueError, match="from_gymnasium"):
            call(discrete.gridworld(), 1)
    with pytest.raises(ValueError, match="from_gymnasium"):
        mbrl.evaluate(discrete.gridworld(), gamma=0.9)


@pytest.mark.parametrize("seed", range(30))
def test_total_reward_is_that_of_the_best_policy(seed):
    """Costs, free loops and paid exits, against a search of all policies."""
    generator = np.random.default_rng(seed)
    transitions = np.eye(5)[generator.integers(5, size=(2, 10))].mean(axis=0)
    transitions[::2] = np.eye(5)[[generator.integers(max(1, s)) for s in range(5)]]
    rewards = -generator.integers(2, size=(5, 2)) + 2.0 * (transitions[:, 0] == 1).reshape(5, 2)
    mdp = mbrl.MDP(transitions, rewards, terminal=[0])
    policies = itertools.product(range(2), repeat=5)
    best = np.max([mbrl.evaluate(mdp, p, gamma=1 - 1e-9) for p in policies], axis=0)
    solution = mbrl.solve(mdp, 1)
    assert solution.values == approx(best, abs=1e-5)
    assert mbrl.evaluate(mdp, solution.policy, gamma=1) == approx(best, abs=1e-5)


def test_an_absorbing_state_need_not_be_declared_terminal():
    mdp = mbrl.reward_process([[0.5, 0.5], [0, 1]], [-1, 0])
    assert mbrl.solve(mdp, 1).values == approx([-2, 0])


@pytest.mark.parametrize("solve", SOLVERS)
def test_an_unbounded_total_names_a_state(solve):
    paid_loop = mbrl.MDP([[0, 1], [0, 1], [1, 0], [0, 1]], [[0, 0], [0, 1e-3]], terminal=[0])
    trap = mbrl.reward_process(np.eye(2), [0, -1])
    for mdp in (paid_loop, trap):
        with pytest.raises(ValueError, match=r"unbounded.*state 1"):
            solve(mdp, 1)


@pytest.mark.parametrize("solve", SOLVERS)
def test_no_solver_stops_silently(solve):
    mdp = read(gym.make("FrozenLake8x8-v1"))
    for gamma, limits in [
        (0.99, {"max_iterations": 2}),
        (1, {"max_iterations": 1}),
        (0.99, {"tol": 1e-30}),
    ]:
        with pytest.warns(RuntimeWarning, match="not within the tolerance"):
            assert not solve(mdp, gamma, **limits).converged
    with pytest.raises(ValueError, match="max_iterations"):
        mbrl.evaluate_iteratively(mdp, gamma=0.99, max_iterations=2)


def test_finite_horizons():
    mdp = read(gym.make("FrozenLake-v1"))
    plan, receding = mbrl.finite_horizon(mdp, 100), mbrl.receding_horizon(mdp, 100)
    assert plan.values[0, 0] == approx(0.744190, abs=1e-6)
    assert (plan.policy[0] != plan.policy[-5]).any()
    assert (receding.policy == plan.policy[0]).all()
    assert receding.values == approx(plan.values[0])


def test_average_reward(random_mdp):
    assert mbrl.average_reward(read(discrete.gridworld())).gain == approx(2, abs=1e-6)  # periodic
    mdp = random_mdp(0)
    best = mbrl.average_reward(mdp)
    earned = mdp.distribution(500, best.policy) @ mdp.under(best.policy).rewards[:, 0]
    assert best.gain == approx(earned, abs=1e-6)
    assert best.gain == approx(1e-5 * mbrl.solve(mdp, 1 - 1e-5, 1e-3).values[0], abs=1e-3)
    with pytest.raises(ValueError, match="0 in state 0 and 1 in state 1"):
        mbrl.average_reward(mbrl.reward_process(np.eye(2), [0, 1]), max_iterations=100)


@pytest.mark.filterwarnings("ignore:not within the tolerance")
@pytest.mark.parametrize("huge", [-1e7, -1e12, 1e12, -1e18])
@pytest.mark.parametrize("kind", ["narrow", "grid", "mixing"])
def test_one_huge_reward_leaves_the_other_values_right(kind, huge):
    """State 1 pays it, and nothing leads there."""
    plain = {
        "narrow": lambda: read(discrete.Maze("G" + "S" * 40, slip=0.2)),
        "grid": lambda: read(discrete.Maze("G" + "S" * 11 + ("\n" + "S" * 12) * 11, slip=0.2)),
        "mixing": lambda: benchmarks.random_mdp(600),
    }[kind]()
    detour = np.where(np.arange(plain.states) == 1, 0, np.arange(plain.states))
    transitions = plain.transitions @ sparse.eye_array(plain.states, format="csr")[detour]
    rewards = -np.random.default_rng(0).random(plain.rewards.shape)
    mdp = mbrl.MDP(transitions, rewards, terminal=[0])
    rewards[1] = huge
    spoilt, others = mbrl.MDP(transitions, rewards, terminal=[0]), detour > 0
    expected, solution = mbrl.solve(mdp, 1), mbrl.solve(spoilt, 1)
    assert solution.values[others] == approx(expected.values[others], abs=1e-6)
    assert solution.converged == (abs(huge) < 1e9)
    values = [mbrl.evaluate(m, expected.policy, gamma=0.99)[others] for m in (mdp, spoilt)]
    assert values[1] == approx(values[0], abs=1e-9)


def test_small_gains_count_on_the_way_to_a_huge_reward():
    mdp = mbrl.MDP(np.eye(3)[[1, 1, 2, 2, 2, 2]], [[1, 2], [-1e12] * 2, [0, 0]], terminal=[2])
    with pytest.warns(RuntimeWarning, match="not within the tolerance"):
        assert mbrl.solve(mdp, 1).policy[0] == 1
