"""Plots of runs. `plot_` functions draw on axes that they are given; `save_` ones write files."""
