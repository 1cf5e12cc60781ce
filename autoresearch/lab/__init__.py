"""Turn a job into a result: apply the gates, run the task's commands, and read their output."""
