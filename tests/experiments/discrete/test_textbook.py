"""Each known figure is a mean and its standard error, from an independent implementation."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from experiments.discrete import matches, textbook
from experiments.discrete.plots import FIGURES


def agrees(table, column, known):
    by_seed = table.groupby(["method", "seed"])[column].mean().groupby("method")
    for method, (mean, error) in known.items():
        margin = 3 * np.hypot(error, by_seed.sem()[method])
        assert by_seed.mean()[method] == pytest.approx(mean, abs=margin), method


def test_planning_speeds_up_the_dyna_maze():
    lengths = textbook.dyna_planning().groupby(["method", "episode"])["length"].mean().unstack()
    first = (lengths < 25).idxmax(axis=1)
    assert first["0 planning steps"] == pytest.approx(26, abs=3)
    assert first["5 planning steps"] == pytest.approx(5, abs=1)
    assert first["50 planning steps"] == 3


def test_changing_mazes():
    blocking = textbook.blocking_maze(range(20)).query("step == 3000")
    agrees(blocking, "goals", {"Dyna-Q": (78, 6), "Dyna-Q+": (136, 3)})
    shortcut = textbook.shortcut_maze(range(15)).query("step == 6000")
    agrees(shortcut, "goals", {"Dyna-Q": (297, 6), "Dyna-Q+": (364, 4)})


def test_prioritized_sweeping_needs_fewer_updates():
    table = textbook.sweeping_updates(range(10), [(1, 1), (2, 2)])
    updates = table.groupby(["method", "states"])["updates"].mean()
    assert (updates["Prioritized sweeping"] < updates["Dyna-Q"]).all()


def test_cliff_walking():
    known = {"SARSA": (-25.4, 1.1), "Q-learning": (-49.3, 1.0), "Expected SARSA": (-20.9, 0.3)}
    agrees(textbook.cliff_walking(range(30)).query("episode > 400"), "return", known)


def test_maximisation_bias():
    table = textbook.maximisation_bias(range(200))
    agrees(table.query("episode > 280"), "left", {"Q-learning": (12.0, 0), "Double Q": (6.8, 0)})
    early = table.query("episode == 30").groupby("method")["left"].mean()
    assert early["Q-learning"] > 2 * early["Double Q"]


@pytest.mark.parametrize(
    ("n", "alpha", "error"), [(1, 0.8, 0.344), (4, 0.4, 0.259), (32, 0.1, 0.362)]
)
def test_n_step_walk(n, alpha, error):
    agrees(textbook.n_step_walk(ns=[n], alphas=[alpha]), "error", {f"n = {n}": (error, 0.003)})


def test_uct_grows_stronger_with_simulations():
    scores = matches.uct_strength(range(10), [20, 1500]).groupby("simulations")["score"].mean()
    assert scores[20] < 0.3 < 0.7 < scores[1500]


@pytest.mark.parametrize("name", ["dyna-planning", "lambda-walk", "gridworld"])
def test_figures_draw(name):
    compute, draw = FIGURES[name]
    ax = Figure().add_subplot()
    draw(ax, compute() if name == "gridworld" else compute(range(2)))
    if name == "gridworld":
        assert ax.images[-1].get_array()[0, 1] == pytest.approx(24.4194, abs=1e-3)
    else:
        assert "2 seeds" in ax.get_legend().get_title().get_text()
