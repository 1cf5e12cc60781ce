about: An asynchronous population, with parents by rank, some crossover and a hidden holdout.
omits: Its agents run code while they work; here only the runner does.
policy: {name: population, drafts: 5, temperature: 0.2, crossover: 0.15}
wants: [holdout, workers]
conversation: 1
