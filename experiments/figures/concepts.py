"""Small computed examples of the ideas in PILCO. Each table has the columns curve, x and y."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import stats

from pilco import Gaussian, SaturatingCost
from pilco.gaussian import as_tensor
from pilco.models import Hyperparameters, Posterior
from pilco.models.gp.posterior import exact
from pilco.policies import Frame

KERNEL = Hyperparameters(as_tensor([1.0]), signal_sd=1.0, noise_sd=0.05)
SAMPLES = 100_000


def _table(curves: Mapping[str, tuple[Any, Any]]) -> pd.DataFrame:
    return pd.concat(
        pd.DataFrame({"curve": name, "x": np.ravel(x), "y": np.ravel(y)})
        for name, (x, y) in curves.items()
    )


def _example(rng: np.random.Generator) -> tuple[Posterior, pd.DataFrame]:
    """A GP on seven noisy points with a gap between them, and the curves that show it."""
    inputs = as_tensor([[-3.6], [-3.0], [-2.2], [-1.4], [-0.7], [2.6], [3.3]])
    targets = torch.sin(1.3 * inputs[:, 0]) + as_tensor(rng.normal(0, KERNEL.noise_sd, len(inputs)))
    posterior, x = Posterior.of([exact(KERNEL, inputs, targets)]), np.linspace(-4.5, 4.5, 91)
    mean, variance = posterior.predict(as_tensor(x)[:, None])
    curves = {"data": (inputs, targets), "mean": (x, mean), "sd": (x, variance.sqrt())}
    return posterior, _table(curves)


def gp_posterior(seeds: Sequence[int]) -> pd.DataFrame:
    """The example, and three functions drawn from its posterior."""
    rng = np.random.default_rng(seeds)
    _, table = _example(rng)
    data, mean = (table[table["curve"] == name] for name in ("data", "mean"))
    inputs, x = as_tensor(data[["x"]]), as_tensor(mean[["x"]])
    cross, noise = KERNEL.gram(inputs, x), KERNEL.noise_sd**2 * torch.eye(len(inputs))
    cov = KERNEL.gram(x, x) - cross.T @ torch.linalg.solve(
        KERNEL.gram(inputs, inputs) + noise, cross
    )
    draws = rng.multivariate_normal(mean["y"], cov.numpy(), 3)
    return pd.concat([table, _table({f"draw {k}": (x, y) for k, y in enumerate(draws)})])


def moment_matching(seeds: Sequence[int]) -> pd.DataFrame:
    """The example at a Gaussian input: densities of the input, and of the output in two ways."""
    rng = np.random.default_rng(seeds)
    posterior, table = _example(rng)
    centre, width = -1.9, 0.6
    matched = posterior.expansion.moments(Gaussian([centre], [[width**2]])).output
    mean, variance = posterior.predict(as_tensor(rng.normal(centre, width, (SAMPLES, 1))))
    outputs = rng.normal(mean.numpy(), variance.sqrt().numpy())
    density, edges = np.histogram(outputs, 60, density=True)
    x, y = np.linspace(-4.5, 4.5, 181), np.linspace(-2.4, 2.4, 97)
    curves = {
        "input": (x, stats.norm.pdf(x, centre, width)),
        "sampled": ((edges[1:] + edges[:-1]) / 2, density),
        "matched": (y, stats.norm.pdf(y, matched.mean.item(), matched.sd.item())),
        "sampled mean and sd": (outputs.mean(), outputs.std()),
        "matched mean and sd": (matched.mean, matched.sd),
    }
    return pd.concat([table, _table(curves)])


def cost_and_squashing() -> pd.DataFrame:
    """The expected cost against the mean distance, and the action against the policy's output."""
    distance, cost = np.linspace(-1.5, 1.5, 121), SaturatingCost([0.0], 0.25)
    curves = {}
    for sd in (0, 0.2, 0.5):
        state = Gaussian(distance[:, None], np.full((len(distance), 1, 1), sd**2))
        curves[f"sd {sd} m"] = distance, cost.mean(state, actions=0)
    one, raw = as_tensor([1.0]), np.linspace(-np.pi, np.pi, 121)
    sines, mix = Frame((), -one, one, 0 * one, one).squashing
    curves["action"] = raw, mix.predict(sines.predict(as_tensor(raw)[:, None].expand(-1, 2))[0])[0]
    return _table(curves)
