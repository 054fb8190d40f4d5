"""`pilco compare`, `pilco report` and `pilco figures`: from runs to something to publish."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from experiments.cli.common import importing, new_folder


class Format(StrEnum):
    table = "table"
    csv = "csv"
    latex = "latex"


def compare(
    sources: Annotated[
        list[Path], Argument(help="Folders with runs in them, and CSV files of other results.")
    ],
    metric: Annotated[str, Option(help="success or cost.")] = "success",
    at: Annotated[
        list[float] | None,
        Option(min=0, help="An experience to compare at. Repeat it.", show_default="the last"),
    ] = None,
    label: Annotated[
        list[str] | None, Option(help="A name for each method, in the table's order. Repeat it.")
    ] = None,
    style: Annotated[Format, Option("--format", help="Of the table on stdout.")] = Format.table,
    log_axis: Annotated[bool, Option("--log", help="Draw experience on a log axis.")] = False,
    separator: Annotated[
        str | None, Option(help="In the CSV files.", show_default="as in the header")
    ] = None,
    out: Annotated[
        Path | None, Option(help="A folder for the files.", show_default="runs/compare-N")
    ] = None,
) -> None:
    """Compare methods over their seeds, in a table and as curves with 95% intervals."""
    with importing():
        from experiments.cli.terminal import console, print_table, progress
        from experiments.plots.curves import plot_curves
        from experiments.plots.saving import save_for_print
        from experiments.results.reading import read_results
        from experiments.results.statistics import summarise
        from experiments.results.writing import as_csv, as_latex, readable

    out = out or new_folder("compare")
    csv, tex = out / "comparison.csv", out / "comparison.tex"
    if csv.resolve() in map(Path.resolve, sources):
        raise ValueError(f"{csv} is one of the sources; choose another --out")
    with progress():
        table = read_results(sources, metric, separator)
    if label:
        methods = list(table["method"].unique())
        if not len(label) == len(set(label)) == len(methods):
            raise ValueError(f"give a different --label for each of {', '.join(methods)}")
        table["method"] = table["method"].map(dict(zip(methods, label, strict=True)))
    summary = summarise(table, metric, at or ())
    cells = readable(summary, metric, unit := table["unit"].iloc[0])
    ends = table.dropna(subset=metric).groupby("method", sort=False)["experience"].max()
    for method, end in ends[ends < max(at or [0])].items():
        console.print(f"{method} ends at {end:g} {unit}, so later rows repeat its last results.")

    def draw(figure: Any) -> None:
        ax = figure.add_subplot(xscale="log" if log_axis else "linear")
        figure.set_layout_engine("none")  # The picture grows to hold a legend of any length.
        plot_curves(ax, table, metric, loc="lower left", bbox_to_anchor=(0, 1))

    pictures = save_for_print(draw, out / "comparison")
    csv.write_text(as_csv(summary), "utf-8")
    tex.write_text(as_latex(cells), "utf-8")
    if style is Format.table:
        print_table(cells, "Means over seeds")
    else:
        print(as_csv(summary) if style is Format.csv else as_latex(cells), end="")
    console.print("Written:", ", ".join(map(str, [csv, tex, *pictures])))


def report(
    run: Annotated[Path, Argument(help="A run's folder.")],
    out: Annotated[Path | None, Option(help="The page.", show_default="RUN/report.html")] = None,
) -> None:
    """Write one self-contained HTML page on a run: its curves, its model and an episode."""
    with importing():
        from experiments.cli.display import verdict
        from experiments.cli.terminal import console, progress
        from experiments.report import page
        from pilco import load

    out, saved = out or run / "report.html", load(run)
    if out.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"--out must name an .html file, not {out}")
    if not saved.trials:
        raise ValueError(f"the run in {run} has not finished a trial yet")
    with progress():
        html = page(saved, run, verdict(saved))
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(html, "utf-8")
    console.print(f"Report: {out}")


def figures(
    names: Annotated[
        list[str] | None, Argument(help="A wrong name lists them.", show_default="all")
    ] = None,
    out: Annotated[Path, Option(help="For the pictures; new tables go in OUT/tables.")] = Path(
        "figures"
    ),
    recompute: Annotated[
        bool, Option("--recompute", help="Rerun the experiments. All of them take hours.")
    ] = False,
    runs: Annotated[
        Path | None,
        Option(
            help="Take the learning results from the runs in RUNS/TASK/ALGORITHM/seed-N. An "
            "algorithm with no runs there keeps its rows. With --recompute, the missing runs are "
            "first learned there (default: runs/figures)."
        ),
    ] = None,
    tables: Annotated[
        Path | None, Option(help="The tables to draw.", show_default="the project's")
    ] = None,
) -> None:
    """Draw the project's figures as PDF and PNG, from the tables that come with it."""
    with importing():
        from experiments.cli.terminal import console, progress
        from experiments.figures.making import make_figures

    with progress():
        for path in make_figures(names or [], out, recompute, runs, tables):
            console.print(path)
