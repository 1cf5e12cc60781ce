"""program.md -> validated settings."""
