"""Notices of a session's start, its keeps, its troubles and its end."""
