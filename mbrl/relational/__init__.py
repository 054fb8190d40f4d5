"""Learning in terms of relations, so that one value serves many states."""
