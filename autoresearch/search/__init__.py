"""Decide from the session's history what to try next. This package does no I/O."""
