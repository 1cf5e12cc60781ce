"""The running night. `scheduler` decides, `runner` acts, and `start` puts the parts together."""
