about: An asynchronous population, with parents by rank, some crossover and a hidden holdout.
omits: Its agents have a GPU of their own; here they share the device through trials.
policy: {name: population, drafts: 5, temperature: 0.2, crossover: 0.15}
wants: [holdout, workers]
conversation: 1
