"""The journal's events, and the fold over them. Pure."""
