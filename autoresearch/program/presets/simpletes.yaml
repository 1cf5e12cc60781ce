about: Parallel lineages, in which PUCT picks the earlier solutions to show. No memory across sessions.
omits: Several samples for each step, and training the model on the lineages.
policy: {name: population, islands: 4, temperature: 0, shown: 2, show: puct}
memory: false
wants: [workers]
conversation: 1
