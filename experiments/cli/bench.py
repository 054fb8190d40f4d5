"""`pilco bench`: the measurements that the manual quotes."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option


def rollout(
    case: Annotated[Path, Argument(help="A rollout case, such as those in tests/data/toolbox.")],
    as_json: Annotated[bool, Option("--json", help="Print value, gradient and seconds.")] = False,
) -> None:
    """Time the value and gradient of the expected cost on one thread."""
    from experiments.benchmarks.rollout import measure

    try:
        numbers = json.loads(case.read_bytes())
        result = measure(numbers)
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        raise ValueError(f"{case} is not a rollout case: {error!r}") from error
    if as_json:
        print(json.dumps(result))
        return
    plain = measure(numbers, compiled=False)["seconds"]
    print(f"Expected cost {result['value']:.6f}")
    print(f"Compiled kernels {1000 * result['seconds']:8.1f} ms")
    print(
        f"Plain PyTorch    {1000 * plain:8.1f} ms ({plain / result['seconds']:.0f} times as long)"
    )


def trials(
    names: Annotated[
        list[str] | None, Argument(help="Parts of names, such as matern.", show_default="all")
    ] = None,
    seeds: Annotated[int, Option(min=1, help="Counted from 100.")] = 3,
    count: Annotated[int, Option("--trials", min=1, help="For each seed.")] = 3,
) -> None:
    """Time trials on the cart-pole with a user's model, kernel or cost, beside the default."""
    from experiments.benchmarks.trials import measure

    for line in measure(range(100, 100 + seeds), count, names or []):
        print(line, flush=True)


def scale() -> None:
    """Measure time and memory on up to 3,000 transitions. It takes two minutes, and 4 GB."""
    from experiments.benchmarks.scale import measure

    for line in measure():
        print(line, flush=True)


def large(
    transitions: Annotated[list[int] | None, Argument(min=100, show_default="2000 20000")] = None,
) -> None:
    """Time a trial on two plants of 12 entries and 4 actions. Each takes about two minutes."""
    from experiments.benchmarks.large import measure

    for line in measure(transitions or [2000, 20_000]):
        print(line, flush=True)


def parts(seeds: Annotated[int, Option(min=2, help="Counted from 100.")] = 20) -> None:
    """Measure what each part of the plain GP does for its predictions."""
    from experiments.benchmarks.model_parts import measure

    for line in measure(range(100, 100 + seeds)):
        print(line, flush=True)


def device(name: Annotated[str, Argument(help="A device of PyTorch's.")] = "cuda") -> None:
    """Time rollouts on a GPU beside the processor."""
    from experiments.benchmarks.device import measure
    from pilco.learning.learner import check_device

    for line in measure(check_device(name)):
        print(line, flush=True)


def planning(
    runs: Annotated[list[Path], Argument(help="Saved runs of mpc on cartpole.")],
) -> None:
    """Time each step of MPC, with and without taking in the last transition."""
    from experiments.benchmarks.planning import measure
    from pilco import load

    for line in measure([*map(load, runs)]):
        print(line, flush=True)


def rig(
    seeds: Annotated[int, Option(min=0, help="Also learn the cart-pole through files.")] = 0,
) -> None:
    """Time the exported controller, and `pilco fit` on a million rows."""
    from experiments.benchmarks.rig import measure

    for line in measure(seeds):
        print(line, flush=True)


def sizes(
    context: Context,
    names: Annotated[
        list[str] | None,
        Argument(help="Parts of names, such as compare, pilco.GP or mbrl.", show_default="all"),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of Markdown.")] = False,
) -> None:
    """Time each command and public function at its usual size, and at ten times that."""
    from experiments.benchmarks.sizes.timing import measure, select

    program = partial(context.find_root().command.main, standalone_mode=False)
    timings = map(measure, select(names or [], program))
    if as_json:
        print(json.dumps([timing._asdict() for timing in timings]))
        return
    print("| Call | Size | Time | At ten times the size | Growth |\n|---|---|--:|--:|--:|")
    for name, unit, size, usual, tenfold in timings:
        times = f"{_duration(usual)} | {_duration(tenfold)} | {tenfold / usual:.1f}"
        print(f"| `{name}` | {size:,} {unit} | {times} |", flush=True)


def startup() -> None:
    """Time how long each command takes to start."""
    from experiments.benchmarks.process import start_times

    print("| Command | Start-up |\n|---|--:|")
    for name, seconds in start_times():
        print(f"| `{name}` | {_duration(seconds)} |", flush=True)


def _duration(seconds: float) -> str:
    """With two significant digits."""
    seconds = float(f"{seconds:.2g}")
    factor, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{factor * seconds:g} {unit}"
