import numpy as np
import pytest
import torch

import pilco
from pilco import Episode, Learner

QUICK = pilco.PILCO(starts=1, evaluations=3, bumps=4)


def problem(**changes):
    start = pilco.Gaussian([0, 0], 0.01 * np.eye(2))
    settings = {"start": start, "low": [-1], "high": [1], "horizon": 8} | changes
    return pilco.Problem(pilco.SaturatingCost([0.5, 0]), **settings)


def episode(seed):
    rng = np.random.default_rng(seed)
    actions = rng.uniform(-1, 1, 8)
    speeds = np.append(0, 0.3 * actions.cumsum())
    states = np.column_stack([0.3 * speeds.cumsum(), speeds])
    return Episode(rng.normal(states, 0.01), actions)


def learner(out=None, **keywords):
    return Learner(problem(), **{"algorithm": QUICK, "out": out} | keywords)


def test_asking_needs_an_episode():
    with pytest.raises(ValueError, match="at least one episode"):
        learner().ask()


def test_a_trial_is_made_only_when_there_is_news():
    with learner() as each:
        each.tell(episode(0), episode(1))
        first = each.ask()
        each.tell()
        assert each.ask() is first
        each.tell(episode(2))
        each.ask()
    trials = each.run.trials
    assert [(trial.episodes, trial.steps) for trial in trials] == [(2, 16), (3, 24)]
    assert [trial.real_cost for trial in trials] == [
        each.problem.scores([episode(2)]).totals[0],
        None,
    ]


def test_quitting_between_any_two_calls_changes_nothing(tmp_path):
    unbroken = learner()
    for seed in range(2):
        unbroken.tell(episode(seed))
        with learner(tmp_path, resume=True) as today:
            today.tell(episode(seed))
        with learner(tmp_path, resume=True, threads=1) as tomorrow:
            assert torch.equal(tomorrow.ask().vector(), unbroken.ask().vector())


def test_an_episode_is_on_disk_before_the_fit_begins(tmp_path):
    class Failing(pilco.GP):
        def fit(self, inputs, changes):
            raise RuntimeError(f"{len(pilco.load(tmp_path).episodes)} saved")

    with learner(tmp_path, model=Failing()) as each:
        each.tell(episode(0))
        with pytest.raises(RuntimeError, match="1 saved"):
            each.ask()


def test_one_wrong_episode_keeps_the_whole_call_out(tmp_path):
    with learner(tmp_path) as each, pytest.raises(ValueError, match="size 2 .* has 3 and 1"):
        each.tell(episode(0), Episode(np.zeros((3, 3)), [0, 0]))
    assert each.run.episodes == pilco.load(tmp_path).episodes == []


def test_a_run_is_not_overwritten(tmp_path):
    with learner(tmp_path) as each:
        each.tell(episode(0))
    with pytest.raises(FileExistsError, match="already holds a run"):
        learner(tmp_path)
    with learner(tmp_path, resume=True) as each:  # The refusal let go of the lock.
        assert len(each.run.episodes) == 1


def test_a_run_does_not_go_on_with_other_settings(tmp_path):
    with learner(tmp_path) as each:
        each.tell(episode(0))
    with pytest.raises(ValueError, match="another seed: it has 0, not 1"):
        learner(tmp_path, resume=True, seed=1)
    with pytest.raises(ValueError, match="another problem horizon: it has 8, not 9"):
        Learner(problem(horizon=9), algorithm=QUICK, out=tmp_path, resume=True)


def test_a_closed_learner_writes_nothing(tmp_path):
    closed = learner(tmp_path)
    closed.close()
    with pytest.raises(ValueError, match="closed"):
        closed.tell(episode(0))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"horizon": 501}, "from 1 to 500, not 501"),
        ({"start": np.zeros(21)}, "from 1 to 20, not 21"),
        ({"low": [0] * 9, "high": [1] * 9}, "from 1 to 8, not 9"),
    ],
)
def test_a_problem_past_the_limits_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        problem(**changes)
