"""Runs and logs in words."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pilco import Log, Run, Trial
    from pilco.runs.manifest import TrialEntry

SOLVED = 0.8


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def log_line(path: Path, log: Log) -> str:
    episodes = counted(len(log.episodes), "episode")
    parts = [f"{path}: {counted(log.rows, 'row')} give {counted(log.steps, 'step')} in {episodes}"]
    if log.dropped:
        parts.append(f"dropped {counted(log.dropped, 'row')} with an empty or NaN cell")
    if log.repeated:
        parts.append(f"dropped {counted(log.repeated, 'row')} with a repeated time")
    return "; ".join(parts)


def plant_line(run: Run, names: Sequence[str] = ()) -> str:
    """What the last trial knew of the plant, and what its model found."""
    model = run.trials[-1].details.get("model")
    lines = [f"The plant: {run.structure.describe(names)}."] + [f"The model: {model}."] * bool(
        model
    )
    if (problem := run.settings["problem"]).get("lifetime"):
        held, horizon = counted(problem["repeat"], "step"), problem["horizon"]
        lines.append(f"Each action is held for {held}, and a plan has {horizon} of them.")
    return "\n".join(lines)


def trial_line(run: Run, index: int) -> str:
    return scores_line(index % len(run.trials) + 1, run.trials[index], run.experience_unit)


def scores_line(number: int, trial: Trial | TrialEntry, unit: str) -> str:
    parts = [
        f"Trial {number}",
        f"experience {trial.experience:4g} {unit}",
    ]
    if "return" in trial.details:
        return "   ".join([*parts, f"return {trial.details['return']:7.1f}"])
    parts.append(f"predicted cost {trial.predicted_cost:6.2f}")
    if trial.real_cost is not None:
        parts.append(f"real cost {trial.real_cost:6.2f}")
    if trial.success_rate is not None:
        parts.append(f"success {trial.success_rate:4.0%}")
    details = trial.details
    if "rejected_risk" in details:
        fallback = "first controller" if trial.policy is None else "last accepted policy"
        parts.append(f"rejected at risk {details['rejected_risk']:.1%}, so the {fallback} runs")
    if "risk" in details:
        parts.append(f"predicted risk {details['risk']:.1%}")
    if "unsafe_rate" in details:
        parts.append(f"unsafe tests {details['unsafe_rate']:.0%}")
    if "violations" in details:
        parts.append(f"violations so far {details['violations']} in {trial.episodes} episodes")
    return "   ".join(parts)


def verdict(run: Run) -> str:
    last = run.trials[-1]
    experience = f"{run.experience(last):g} {run.experience_unit} of experience"
    if last.policy is None:
        return f"Not learned: after {experience}, no policy is predicted to be safe."
    if "return" in last.details:
        return (
            f"After {experience}, test episodes have a mean return of {last.details['return']:.1f}."
        )
    if last.success_rate is None:
        return f"Finished after {experience}. The task has no test, so success was not measured."
    outcome = f"after {experience}, the policy succeeds in {last.success_rate:.0%} of test episodes"
    if last.success_rate >= SOLVED:
        return f"Learned: {outcome}."
    return (
        f"Not learned: {outcome}. Try more --trials with --resume, or see docs/troubleshooting.md."
    )
