"""One closed-loop step on a model, and the propagators that repeat it."""
