"""The `pilco` command. Commands import what they need when called, so that help is instant."""

import sys
from traceback import walk_tb

import typer

from experiments.cli import bench, discrete, fit, learn, results, rig, sweep

app = typer.Typer(
    help="Learn controllers from a few episodes with PILCO, and compare with discrete RL.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(learn.learn)
app.command()(sweep.sweep)
app.command()(results.compare)
app.command()(results.report)
app.command()(results.figures)
app.command()(fit.fit)
app.command("next")(rig.next_policy)
app.command()(rig.export)
app.command()(discrete.discrete)

benchmarks = typer.Typer(no_args_is_help=True, help="Measure speed.")
benchmarks.command()(bench.rollout)
benchmarks.command()(bench.trials)
benchmarks.command()(bench.scale)
benchmarks.command()(bench.large)
benchmarks.command("discrete")(discrete.bench_discrete)
benchmarks.command()(bench.parts)
benchmarks.command()(bench.rig)
benchmarks.command()(bench.planning)
benchmarks.command()(bench.device)
benchmarks.command()(bench.sizes)
benchmarks.command()(bench.startup)
app.add_typer(benchmarks, name="bench")


def main() -> None:
    """Bad input and file errors get one line. Faults, a user's too, keep their traceback."""
    try:
        app()
    except (ValueError, OSError) as error:
        modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__))
        if any(name.startswith("pilco_user_") for name in modules):  # See `tasks.from_file`.
            raise
        sys.exit(f"Error: {error}")
