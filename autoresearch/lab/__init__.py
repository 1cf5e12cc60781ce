"""Request -> run: the gates, the task's commands, and reading their output."""
