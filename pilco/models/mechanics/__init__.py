"""Differential equations with unknown parameters, as the prior mean of a GP."""
