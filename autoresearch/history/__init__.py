"""The journal's events, and the fold that turns them into a session's state. Nothing here does I/O."""
