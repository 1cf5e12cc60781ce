"""The page is one script over plain data. The static page carries all the data, and the live page asks for it."""
