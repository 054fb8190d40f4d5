"""Fitting any model to transitions."""

import math

import torch
from torch import Tensor

from pilco.coordinates import Coordinates
from pilco.data import Transitions
from pilco.models.base import Model
from pilco.models.gp import GP
from pilco.models.networks import Networks


def fit_with_noise(model: Model, data: Transitions, coordinates: Coordinates) -> Tensor:
    """Fit the model, and estimate the sensor's standard deviations (state,) from what is left.

    A measured change holds the sensor's variance at least twice, so this errs on the large side.
    """
    if isinstance(model, GP):
        return model.fit(data.inputs, data.changes, coordinates).noise_sd / math.sqrt(2)
    if isinstance(model, Networks):
        model.fit(data.inputs, data.changes, coordinates)
    else:
        model.fit(data.inputs.clone(), data.changes.clone())
    with torch.no_grad():
        mean, variance = model.predict(data.inputs)
    if not mean.shape == variance.shape == data.changes.shape:
        raise ValueError(
            f"the model must predict a mean and a variance of shape {tuple(data.changes.shape)}, "
            f"not {tuple(mean.shape)} and {tuple(variance.shape)}"
        )
    if not (mean.isfinite() & variance.isfinite()).all():
        raise ValueError("the model's prediction on its own data is not finite")
    return ((data.changes - mean).square().mean(0) / 2).sqrt()
