"""The report's text and layout."""

import io
import json
import tempfile
from base64 import b64encode
from html import escape
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from experiments.plots.learning import save_learning_curve
from experiments.plots.pictures import save_pictures
from experiments.report.entries import built_in_task
from experiments.report.findings import model_found, structure_found
from experiments.report.pictures import draw_diagnosis, draw_predictions
from experiments.results.reading import trial_rows
from experiments.style import paper
from pilco import Run

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: white;
       max-width: 56rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2rem; border-bottom: 1px solid #ddd }
img { display: block; max-width: 100%; margin: 1rem auto }
pre.equations { background: #f6f6f6; padding: .7rem 1rem; white-space: pre-wrap }
.scroll, pre { overflow-x: auto; overflow-wrap: normal }
table { border-collapse: collapse; margin: auto; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; text-align: right; border-bottom: 1px solid #eee }
"""
PREDICTIONS = """What the model predicted of a policy before it ran, beside the episode that
followed. The band leaves out sensor noise. An episode that strays far from a narrow band shows an
overconfident model."""
DIAGNOSIS = """A model of the same kind is fitted to all the episodes but the last, whose actions
are then replayed on it. A calibrated model keeps 95% of the observations inside its band. A ratio
far from 1 means that a Gaussian describes the prediction badly."""


def page(run: Run, folder: Path, verdict: str) -> str:
    """The page, with every picture inside it. It has no script, and loads nothing."""
    notes, seed = run.settings["notes"], run.settings["seed"]
    names = [str(notes[key]) for key in ("task", "algorithm") if key in notes]
    title = escape(", ".join([*(names or [folder.resolve().name]), f"seed {seed}"]))
    curve, film = _pictures(run, folder)
    with paper():
        predictions, diagnosis = _png(draw_predictions(run)), _png(draw_diagnosis(run))
    sections = {
        "Learning": _image(curve, "png", "Cost and success against experience") + _trials(run),
        "An episode of the last policy": _image(film, "gif", "An animation of the plant")
        or "<p>There is no animation, which needs a policy and one of the package's plants.</p>",
        "The structure that was found": structure_found(run),
        "The model": model_found(run),
        "Predicted and observed": predictions
        and f"<p>{PREDICTIONS}</p>{_image(predictions, 'png', 'Each entry against time')}"
        or "<p>No episode has followed a policy yet.</p>",
        "The model on unseen data": diagnosis
        and f"<p>{DIAGNOSIS}</p>{_image(diagnosis, 'png', 'Scores against steps ahead')}"
        or "<p>This needs two episodes and one of the package's models. "
        "<code>pilco.diagnose</code> scores any other.</p>",
        "Settings": "".join(
            f"<details><summary>{escape(name.capitalize())}</summary>"
            f"<pre>{escape(json.dumps(value, indent=2, ensure_ascii=False))}</pre></details>"
            for name, value in (run.settings | {"versions": run.versions}).items()
            if name != "seed"
        ),
    }
    body = "\n".join(f"<h2>{heading}</h2>\n{content}" for heading, content in sections.items())
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{title}</title>\n<style>{STYLE}</style>\n"
        f"<h1>{title}</h1>\n<p>{escape(verdict)}</p>\n{body}\n</html>\n"
    )


def _can_act(run: Run) -> bool:
    """Whether the last policy runs without any of the user's code."""
    try:
        run.policy.episode()(run.episodes[0].observations[0].numpy())
    except ValueError:
        return False
    return True


def _pictures(run: Run, folder: Path) -> tuple[bytes, bytes]:
    """The learning curve and the film. One that needs a user's code must be left by `learn`."""
    with tempfile.TemporaryDirectory() as scratch:
        curve, film = Path(scratch, "learning-curve.png"), folder / "episode.gif"
        if _can_act(run) and (task := built_in_task(run)):
            curve, *films = save_pictures(task, run, Path(scratch))
        else:
            save_learning_curve(run, curve)
            films = [film] if film.is_file() else []
        return curve.read_bytes(), b"".join(path.read_bytes() for path in films)


def _png(figure: Figure | None) -> bytes:
    buffer = io.BytesIO()
    if figure is not None:
        figure.savefig(buffer, format="png")
    return buffer.getvalue()


def _image(content: bytes, kind: str, description: str) -> str:
    source = f"data:image/{kind};base64,{b64encode(content).decode()}"
    return f'<img alt="{description}" src="{source}">' if content else ""


def _trials(run: Run) -> str:
    rows = trial_rows(run).assign(seconds=[trial.seconds for trial in run.trials])
    columns = {
        "trial": ("Trial", "{}"),
        "experience": (f"Experience ({run.experience_unit})", "{:g}"),
        "predicted_cost": ("Predicted cost", "{:.2f}"),
        "cost": ("Real cost", "{:.2f}"),
        "success": ("Success", "{:.0%}"),
        "risk": ("Predicted risk", "{:.1%}"),
        "unsafe": ("Unsafe tests", "{:.0%}"),
        "seconds": ("Computing (s)", "{:.1f}"),
    }
    cells = {
        heading: rows[name].map(style.format, na_action="ignore")
        for name, (heading, style) in columns.items()
        if rows[name].notna().any()
    }
    table = pd.DataFrame(cells).to_html(index=False, na_rep="", border=0)
    return f'<div class="scroll">{table}</div>'
