"""The tools that an agent may use during its turn. The runner serves them, so every back end gets the same ones."""
