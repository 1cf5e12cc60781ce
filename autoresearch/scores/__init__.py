"""Reading scores: numbers and their units, the output of a run, and the conditions on it."""
