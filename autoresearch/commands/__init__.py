"""What each of the user's commands does. Only `cli` imports it."""
