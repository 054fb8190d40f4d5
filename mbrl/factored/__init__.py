"""Learners that find structure among the variables of a state."""
