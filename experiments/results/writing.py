"""Results as text for people, for a spreadsheet and for LaTeX."""

import pandas as pd

_LATEX = str.maketrans(
    {special: "\\" + special for special in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "}
)


def readable(summary: pd.DataFrame, metric: str, unit: str) -> pd.DataFrame:
    """The summary with headings, and with every cell as text."""

    def text(column: str, style: str = "{:.1%}" if metric == "success" else "{:.4g}") -> pd.Series:
        return summary[column].map(lambda value: "" if pd.isna(value) else style.format(value))

    return pd.DataFrame(
        {
            "Method": summary["method"],
            "Seeds": text("seeds", "{}"),
            "Failed": text("failed", "{}"),
            f"Experience ({unit})": text("experience", "{:g}"),
            metric.capitalize(): text("mean"),
            "95% interval": (text("low") + " to " + text("high")).replace(" to ", ""),
            "Worst seed": text("worst"),
        }
    )


def trial_means(rows: pd.DataFrame) -> dict[str, pd.Series]:
    """For each trial that all the runs have, the means over them and the worst success rate."""
    seeds = rows["seed"].nunique()
    trials = rows.groupby("trial").filter(lambda each: len(each) == seeds).groupby("trial")
    columns = {
        f"Experience ({rows['unit'].iloc[0]})": (trials["experience"].mean(), "{:.4g}"),
        "Predicted cost": (trials["predicted_cost"].mean(), "{:.2f}"),
        "Real cost": (trials["cost"].mean(), "{:.2f}"),
        "Success": (trials["success"].mean(), "{:.1%}"),
        "Worst seed": (trials["success"].min(), "{:.0%}"),
    }
    if rows["return"].notna().all():  # A plan's cost is no forecast of a whole episode's return.
        means = {"Return": trials["return"].mean(), "Worst seed": trials["return"].min()}
        columns = dict([*columns.items()][:1]) | {k: (x, "{:.1f}") for k, x in means.items()}
    return {name: x.map(style.format, na_action="ignore") for name, (x, style) in columns.items()}


def as_csv(summary: pd.DataFrame) -> str:
    """A name that a spreadsheet would take for a formula gets a leading apostrophe."""
    names = summary["method"].str.replace(r"^(?=\s*[-=+@])", "'", regex=True)
    return summary.assign(method=names).to_csv(
        index=False, float_format="%.6g", lineterminator="\n"
    )


def as_latex(cells: pd.DataFrame) -> str:
    """A tabular that needs no package. Braces keep a leading [ or * from joining the line break."""
    if (cells["Failed"] == "0").all():  # A paper's page is narrow.
        cells = cells.drop(columns="Failed")
    heading, *rows = (
        " & ".join(f"{{{cell.translate(_LATEX)}}}" for cell in row) + r" \\"
        for row in [cells.columns, *cells.to_numpy()]
    )
    begin = r"\begin{tabular}{l" + "r" * (cells.shape[1] - 1) + "}"
    lines = begin, r"\hline", heading, r"\hline", *rows, r"\hline", r"\end{tabular}"
    return "\n".join(lines) + "\n"
