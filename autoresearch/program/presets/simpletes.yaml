about: Separate lineages with four samples for each step. PUCT picks what they see, by the value of what each solution inspired.
omits: >-
  Training the model on the lineages, their restarts, and the rule against showing close relatives together. The
  samples of a step share their parent and examples, but a later one also sees how the earlier ones did. Every lineage
  is told the best score of all.
policy: {name: population, islands: 4, size: 50, samples: 4, parents: puct, shown: 3, show: puct}
sees: island
tools: []
temperature: 0.7
memory: false
wants: [workers]
conversation: 1
