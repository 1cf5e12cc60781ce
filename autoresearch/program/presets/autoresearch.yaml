about: Always improve the best, with one repair after a crash.
omits: The agent runs nothing itself, and each turn starts with a fresh context.
