"""Read the logs of other tools and of people. Separators, columns and numbers are guessed here, and nowhere else."""
