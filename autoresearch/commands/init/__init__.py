"""`init`: make a workspace. Start at `guide.py`."""
