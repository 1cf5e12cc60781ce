"""This package turns a journal or a log into a summary, and shows that in the terminal, as Markdown or as a page."""
