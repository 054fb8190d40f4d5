"""Plumbing that knows nothing of control: checks of settings, threads and L-BFGS."""
