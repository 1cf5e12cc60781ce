about: One agent, corrected when it repeats itself, with a cap of 300 experiments.
omits: Its tools for searching papers and data sets, and the compaction of its one long context.
correct_after: 3
max_experiments: 300
