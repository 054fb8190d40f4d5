"""What the learner found out about the plant, as HTML."""

from html import escape

from experiments.report.entries import symbols
from pilco import Run

STRUCTURE = """This is what the last trial knew of the observation ({}). Whatever you did not
declare was inferred from the episodes. If any of it is wrong, declare it in a
<code>pilco.Structure</code>."""
EQUATIONS = """Each joint q obeys Lagrange's equation, d/dt ∂T/∂q′ − ∂T/∂q + ∂V/∂q = F(q), with the
kinetic energy T, the potential energy V and the forces F below. The action is u, and a prime is
a derivative by time, in {}. Motion fixes these only up to a common factor, so they are scaled to
give the strongest action a coefficient of ±1. If that action is a force or a torque and the
observation is in SI units, so is every coefficient."""


def structure_found(run: Run) -> str:
    if (structure := run.trials[-1].structure) is None:
        return "<p>This run was saved before the structure was recorded.</p>"
    names = symbols(run)
    facts = "".join(f"<li>{escape(fact)}</li>" for fact in structure.describe(names).split("; "))
    return f"<p>{STRUCTURE.format(escape(', '.join(names)))}</p><ul>{facts}</ul>"


def model_found(run: Run) -> str:
    described, step = run.settings["model"], run.settings["problem"]["step"]
    kind = described.get("kind", "custom model") if isinstance(described, dict) else described
    summary = run.trials[-1].details.get("model", f"a {kind}")
    text = f"<p>The last trial's model is {escape(str(summary))}.</p>"
    if kind != "GP" or not isinstance(described, dict) or described.get("mean") != _MECHANISM:
        return text
    if (equations := run.model.equations(symbols(run), step or 1)) is None:
        return text
    explained = EQUATIONS.format("seconds" if step else "control steps")
    return f'{text}<p>{explained}</p><pre class="equations">{escape(equations)}</pre>'


_MECHANISM = {"kind": "Mechanism"}
