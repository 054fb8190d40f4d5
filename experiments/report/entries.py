"""What a saved run's plant is, and what the entries of its observation are called."""

from envs import CartPoleRig, Furuta, Plant
from experiments.job import Job
from experiments.settings import cost_settings
from experiments.task import Task
from experiments.tasks import TASKS
from pilco import Columns, Run

SUBSCRIPTS = "₁₂₃₄₅₆₇₈₉"


def built_in_task(run: Run) -> Task | None:
    """The package's task that the run was made on. A user's task may have the same name."""
    notes, problem = run.settings["notes"], run.settings["problem"]
    if notes.get("task") not in TASKS or "file" in notes:
        return None
    task = Job(notes["task"], settings=notes.get("settings", {})).task()
    return task if cost_settings(task) == problem["cost"] else None


def symbols(run: Run) -> list[str]:
    return [symbol for symbol, _ in _entries(run)]


def labels(run: Run) -> list[str]:
    """With their units, for Matplotlib, which would typeset a name between dollar signs."""
    texts = (symbol + f" ({unit})" * bool(unit) for symbol, unit in _entries(run))
    return [text.replace("$", r"\$") for text in texts]


def _entries(run: Run) -> list[tuple[str, str]]:
    """Each one's symbol, and its unit if that is known."""
    if columns := run.settings["notes"].get("columns"):
        return [(name, "") for name in Columns(**columns).observation]
    match (task := built_in_task(run)) and task.plant:
        case Plant(links=links):
            marks = SUBSCRIPTS[: len(links.masses)] if links.masses[1:] else [""]
            cart = [] if links.cart_mass is None else [("x", "m"), ("v", "m/s")]
            return [*cart, *((f"ω{k}", "rad/s") for k in marks), *((f"θ{k}", "rad") for k in marks)]
        case CartPoleRig():
            return [("x", "m"), ("θ", "rad")]
        case Furuta():
            return [("θ", "rad"), ("α", "rad")]
    angles, size = run.settings["problem"]["angles"], run.episodes[0].observations.shape[1]
    return [(f"s[{i}]", "rad" * (i in angles)) for i in range(size)]
