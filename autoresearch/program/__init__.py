"""Reads program.md into validated settings."""
