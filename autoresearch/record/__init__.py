"""Store a session in its journal, commits, branch and results.tsv, and make the scratch copies that it works in."""
