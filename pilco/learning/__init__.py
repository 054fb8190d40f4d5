"""The learner, and the loop that drives it with a Gymnasium environment."""
