"""A log and its journals -> what the user reads in the morning."""
