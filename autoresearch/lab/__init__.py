"""Job -> result: the gates, the task's commands, and reading their output."""
