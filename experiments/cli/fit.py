"""`pilco fit`: how well can these logs be modelled?"""

from __future__ import annotations

import json
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from experiments.cli.common import importing, split

if TYPE_CHECKING:
    from pilco import Episode
    from pilco.logs import Assessment, Columns

MATTERS = 0.1  # of the change's standard deviation
TIE = 0.005  # of R²
AHEAD, MOST_AHEAD = 0.5, 100  # seconds over which the drift is shown; and steps


def fit(
    logs: Annotated[list[Path], Argument(help="Text, .xlsx, .mat, .npy or .npz, oldest first.")],
    state: Annotated[str, Option(metavar="COL,COL", help="What was measured.")],
    action: Annotated[str, Option(metavar="COL,COL", help="What was applied.")],
    step: Annotated[float, Option(metavar="SECONDS", help="The control step.")],
    time: Annotated[str | None, Option(metavar="COL", help="Seconds, or clock times.")] = None,
    interval: Annotated[
        float | None, Option(metavar="SECONDS", help="Between rows, in place of --time.")
    ] = None,
    angle: Annotated[str, Option(metavar="COL,COL", help="The states that are angles.")] = "",
    degrees: Annotated[
        str, Option(metavar="COL,COL", help="The states in degrees, or in degrees a second.")
    ] = "",
    derive: Annotated[str, Option(metavar="COL,COL", help="Add these columns' velocities.")] = "",
    episode: Annotated[
        str | None, Option(metavar="COL", help="Labels episodes. Default: episode, if it exists.")
    ] = None,
    separator: Annotated[
        str | None, Option(help="A character, tab or space.", show_default="as in the header")
    ] = None,
    plot: Annotated[Path | None, Option(help="The picture. Default: LOG-fit.png, here.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print transitions, r2 and coverage.")] = False,
) -> None:
    """Fit the learner's model to three quarters of the logs, and score it on the last."""
    with importing():
        from experiments.cli.display import counted, log_line
        from experiments.cli.terminal import console
        from experiments.plots.fit import save_fit
        from pilco.logs import Columns, assess, read_log
        from pilco.logs.assessment import FEWEST_STEPS
        from pilco.logs.repeats import unseen

    if (time is None) == (interval is None):
        raise ValueError("give either --time COL, or --interval SECONDS for a log with no clock")
    names = split(state), split(action), split(angle), split(derive)
    columns = Columns(time, *names, episode, interval, split(degrees), separator)
    episodes: list[Episode] = []
    for path in logs:
        log = read_log(path, columns, step, least=FEWEST_STEPS if len(logs) == 1 else 1)
        fresh = unseen(log.episodes, episodes)  # No step may be both fitted and scored.
        known = log.steps - sum(map(len, fresh))
        note = f"; left out {counted(known, 'step')} that an earlier log has" if known else ""
        console.print(log_line(path, log) + note)
        episodes += fresh
    ahead = min(max(round(AHEAD / step), 1), MOST_AHEAD)
    result = assess(episodes, columns.coordinates, ahead=ahead)
    if as_json:
        r2, coverage = (
            dict(zip(columns.observation, scores.tolist(), strict=True))
            for scores in (result.r2, result.coverage)
        )
        print(json.dumps({"transitions": result.transitions, "r2": r2, "coverage": coverage}))
    else:
        print(_scores(result, columns), _findings(result, columns, step), sep="\n")
    plot = plot or Path(f"{logs[0].stem}-fit.png")
    plot = plot.with_suffix(plot.suffix or ".png")
    plot.parent.mkdir(parents=True, exist_ok=True)
    save_fit(result, columns.observation, step, plot)
    console.print(f"Picture: {plot}")


def _scores(result: Assessment, columns: Columns) -> str:
    names = columns.observation
    inputs, width = [*names, *columns.action], max(map(len, [*names, "Change in"]))
    skipped = f"Left out {result.skipped:,} steps at rest. " * bool(result.skipped)
    at_rest = f", {result.scored_at_rest:,} of them at rest" * bool(result.scored_at_rest)
    part = ", each quarter held out in turn" if result.in_turn else " of the last quarter"
    lines = [
        f"{skipped}Scored on {len(result.steps):,} steps{part}{at_rest}.",
        f"{'Change in':{width}}  Model R²  Line R²  In 95% band  Inputs that matter",
    ]
    verdicts: dict[str, list[str]] = {"beats": [], "ties with": [], "loses to": []}
    for i, name in enumerate(names):
        r2, line, effects = result.r2[i], result.line_r2[i], result.effects[i]
        ranked = [f"{inputs[k]} {effects[k]:.2f}" for k in (-effects).argsort()]
        matter = ", ".join(ranked[: (effects >= MATTERS).sum()]) or "none"
        lines.append(
            f"{name:{width}}  {r2:8.3f}  {line:7.3f}  {result.coverage[i]:11.0%}  {matter}"
        )
        verdict = "beats" if r2 > line + TIE else "loses to" if r2 < line - TIE else "ties with"
        verdicts[verdict].append(name)
    lines += [
        f"The model {verdict} a straight line on {', '.join(outputs)}."
        for verdict, outputs in verdicts.items()
        if outputs
    ]
    return "\n".join(lines)


def _findings(result: Assessment, columns: Columns, step: float) -> str:
    names, structure, drift = columns.observation, result.structure, result.drift
    errors = zip(names, drift.model[-1], drift.line[-1], drift.still[-1], strict=True)
    lines = [f"From the actions alone, the typical error after {step * len(drift.model):.3g} s is"]
    lines += [
        f"  in {name} {model:.2g} (a straight line's {line:.2g}; it moves by {still:.2g})"
        for name, model, line, still in errors
    ]
    lines.append(f"The plant: {structure.describe(names)}.")
    if structure.delay:
        lines.append(f"The delay is about {1000 * step * structure.delay:.0f} ms.")
    lines.append(f"The model: {result.model.summary()}.")
    if (equations := result.model.equations(names, step)) is None:
        lines.append("Without a mechanism, it cannot tell friction from other forces.")
    else:
        lines.append(
            "Its energies and forces, where friction goes with a velocity (′) or its sign:"
        )
        lines.append(indent(equations, "  "))
    return "\n".join(lines)
