from functools import partial

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import mbrl
from envs import discrete
from experiments.discrete.hierarchies import corridor_machine, taxi_machine
from experiments.discrete.structure_results import mean_return, steps_to_solve
from mbrl import Action, Call, Choice, Machine, Remember, Stop

read = mbrl.MDP.from_gymnasium


def run(machine, states):
    """The actions of a machine with no choices, in a world of ten states and ten actions."""
    world = mbrl.MDP(np.eye(10)[np.zeros(100, dtype=int)], np.zeros((10, 10)))
    act = mbrl.hamq(world, machine, steps=1).episode()
    return [act(state) for state in states]


def repeat(action):
    """Takes the action so many `times`."""
    return Machine(
        {
            "act": Action(action, then="count"),
            "count": Remember(
                done=lambda c: c.done + 1, then=lambda c: "act" if c.done < c.times else "stop"
            ),
            "stop": Stop(),
        },
        parameters=["times"],
        memory={"done": 0},
    )


def test_calls_parameters_and_memory():
    calls = {
        "a": Call(repeat(1), then="b", times=3),
        "b": Call(repeat(2), then="a", times=lambda c: 1 + c.state % 2),
    }
    assert run(Machine(calls), [0, 0, 0, 1, 0, 0, 0, 0, 0, 0]) == [1, 1, 1, 2, 2, 1, 1, 1, 2, 1]


def test_an_interrupt_resumes_and_until_aborts():
    work = {"work": Call(repeat(lambda c: c.done), then="rest", times=4), "rest": Stop()}
    dodge = Machine({"a": Action(8, then="b"), "b": Action(9, then="c"), "c": Stop()})
    guarded = Machine(
        work, interrupts={lambda c: c.state == 1: dodge}, until=lambda c: c.state == 2
    )
    root = Machine({"go": Call(guarded, then="after"), "after": Action(7, then="go")})
    assert run(root, [0, 0, 1, 1, 0, 0, 0]) == [0, 1, 8, 9, 2, 3, 7]
    assert run(root, [0, 0, 2, 0, 1, 2]) == [0, 1, 7, 0, 8, 7]


@pytest.mark.parametrize("time_limit", [None, 3])
def test_hamq_reaches_the_optimum_of_the_semi_mdp(time_limit):
    """The choice is between action 1 once and action 0 twice, which is solved here by hand."""
    generator, gamma = np.random.default_rng(3), 0.9
    transitions, rewards = generator.dirichlet(np.ones(5), 10), generator.normal(size=(5, 2))
    mdp = mbrl.MDP(transitions, rewards, terminal=[0])
    machine = Machine(
        {
            "pick": Choice(["once", "twice"]),
            "once": Action(1, "pick"),
            "twice": Call(repeat(0), "pick", times=2),
        }
    )
    values = np.zeros(5)
    for _ in range(300):
        q = mdp.action_values(values, gamma)
        values = np.maximum(q[:, 1], mdp.action_values(q[:, 0], gamma)[:, 0])
    assert abs(values - mbrl.solve(mdp, gamma).values).max() > 0.2

    alpha, exploration = mbrl.Decay(1, 0, half_life=10), mbrl.epsilon_greedy(0.5)
    result = mbrl.hamq(
        mdp,
        machine,
        gamma=gamma,
        alpha=alpha,
        exploration=exploration,
        steps=500_000,
        time_limit=time_limit,
        seed=0,
    )
    induced, choices = mbrl.induced_mdp(mdp, machine), result.joint.point[0]
    assert mbrl.solve(induced, gamma, 1e-9).values[choices] == approx(values, abs=1e-8)
    assert mbrl.evaluate(induced, result.policy, gamma=gamma)[choices] == approx(values, abs=1e-8)
    assert result.values[choices] == approx(values, abs=0.05)


def test_a_machine_learns_corridors_five_times_sooner():
    maze = discrete.Maze(discrete.corridor_map(10, seed=0), step_reward=-1, goal_reward=0)
    mdp, machine = read(maze), corridor_machine(maze)
    best = mbrl.finite_horizon(mdp, 300).values[0, 0]

    def steps(learn, process, *structure):
        learner = partial(learn, maze, *structure, gamma=0.999, alpha=1)
        return steps_to_solve(learner, process, best, 300, every=3, seed=0)

    assert (
        5 * steps(mbrl.hamq, mbrl.induced_mdp(mdp, machine), machine)
        < steps(mbrl.q_learning, mdp)
        < np.inf
    )


def test_the_taxi_machine_allows_the_optimum(taxi):
    induced = mbrl.induced_mdp(read(taxi), taxi_machine(taxi))
    assert mean_return(induced, mbrl.solve(induced, 0.999)) == approx(7.93)


def test_a_machine_arrives_without_a_discount():
    maze, free = (
        discrete.dyna_maze(),
        Machine(
            {"pick": Choice("go", way=range(4)), "go": Action(lambda c: c.way, "pick")},
            memory={"way": 0},
        ),
    )
    result, state = mbrl.hamq(maze, free, gamma=1, alpha=1, episodes=200, seed=0), maze.reset()[0]
    assert [state := maze.step(result.act(state))[0] for _ in range(14)][-1] == 8


def test_act_refuses_where_memory_matters():
    result = mbrl.hamq(
        discrete.random_walk(), Machine({"a": Action(0, "b"), "b": Action(1, "a")}), steps=1
    )
    with pytest.raises(ValueError, match=r"result\.episode\(\)"):
        result.act(3)


@pytest.mark.parametrize(
    ("states", "message"),
    [
        ({"a": Action(2, "a")}, "takes the action 2; the actions run from 0 to 1"),
        ({"a": Action(0, "b")}, "'a' goes to 'b'"),
        ({"a": Remember("a", m=1)}, "in no machine's memory"),
        ({"a": Choice(["a"])}, "no action to take"),
        ({"a": Remember("a", n=lambda c: c.n + 1)}, "without acting"),
        ({"a": Remember("b", n=lambda c: c.n + 1), "b": Action(0, "a")}, "grow without end"),
        ({"a": "go"}, "each an Action"),
    ],
)
def test_a_bad_machine_says_why(states, message):
    with pytest.raises(ValueError, match=message):
        mbrl.hamq(discrete.random_walk(), Machine(states, memory={"n": 0}))
