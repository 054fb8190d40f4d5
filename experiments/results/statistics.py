"""Means over seeds, with their intervals."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from experiments.results import intervals

MOST_POINTS = 200  # on a curve


def by_seed(rows: pd.DataFrame, metric: str, at: Sequence[float] | None = None) -> pd.DataFrame:
    """One method's results (experience, seed): those of each seed's latest policy by then.

    The default is wherever any seed has a new result, from where all have one.
    """
    rows = rows.dropna(subset=metric).sort_values("experience", kind="stable")
    if at is None:
        first = rows.groupby("seed")["experience"].min().max()
        points = rows["experience"][rows["experience"] >= first].unique()
        chosen = np.linspace(0, len(points) - 1, min(len(points), MOST_POINTS))
        at = points[chosen.round().astype(int)]
    latest = {
        seed: np.append(np.nan, each[metric])[each["experience"].searchsorted(at, "right")]
        for seed, each in rows.groupby("seed")
    }
    return pd.DataFrame(latest, pd.Index(at, name="experience"))


def mean_with_interval(values: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Each row's mean, and the low and high ends of its 95% interval.

    A row with a gap has neither, since a mean of only the seeds that got there would flatter.
    """
    table = pd.DataFrame({"mean": values.mean(axis=1, skipna=False), "low": np.nan, "high": np.nan})
    whole = table["mean"].notna().to_numpy()
    if values.shape[1] > 1 and whole.any():
        interval = intervals.of_costs if metric == "cost" else intervals.of_rates
        table.loc[whole, "low"], table.loc[whole, "high"] = interval(values.to_numpy()[whole])
    return table


def summarise(table: pd.DataFrame, metric: str, at: Sequence[float] = ()) -> pd.DataFrame:
    """A row for each method at each experience, by default the most that it has.

    Columns: method, seeds (with a result), failed, experience, mean, low, high, worst.
    """
    parts = []
    for method, rows in table.groupby("method", sort=False):
        last = rows["experience"][rows[metric].notna()].max()
        values = by_seed(rows, metric, sorted(set(at)) or [last])
        worst = values.agg("min" if metric == "success" else "max", axis=1, skipna=False)
        failed = rows["seed"][rows["failed"]].nunique()
        part = mean_with_interval(values, metric).assign(worst=worst).reset_index()
        counts = {"method": method, "seeds": values.shape[1], "failed": failed}
        parts.append(pd.DataFrame(counts | dict(part)))
    return pd.concat(parts, ignore_index=True)
