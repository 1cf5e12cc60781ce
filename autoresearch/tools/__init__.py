"""What an agent may use during its turn. The runner serves it, so that it is the same for every back end."""
