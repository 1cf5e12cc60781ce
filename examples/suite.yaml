# These four are the built-in suite of `autoresearch compare --suite`.
circles: {best: 2.635983}
tabular:
speed:
prompt:
