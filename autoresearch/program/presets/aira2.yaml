about: An asynchronous population, with parents by rank, some crossover and a hidden holdout. Each worker has a shell, and leaves no notes.
omits: A worker has no GPU of its own, but four trials a turn on the shared ones. It is also told of its parent's other children.
policy: {name: population, drafts: 5, temperature: 0.2, crossover: 0.15}
sees: siblings
tools: [shell, trial]
wants: [holdout, workers, shell]
conversation: 1
