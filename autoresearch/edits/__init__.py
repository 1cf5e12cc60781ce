"""Parse source text, find its constants and marked regions, compare two versions, and merge them.

This package does no I/O.
"""
