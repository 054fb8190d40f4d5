"""Trajectory optimisation, which finds the way to the goal that a policy then starts from."""
