"""A running session. `scheduler` decides, `runner` acts, and `start` puts the parts together."""
