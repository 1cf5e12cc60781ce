"""Start, confine, watch and end a child process."""
