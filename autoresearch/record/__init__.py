"""What a session leaves: the journal, commits, the branch and results.tsv; and the scratch copies it works in."""
