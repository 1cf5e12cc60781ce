about: Parallel researchers, each with a direction of its own, who share a forum.
omits: Researchers do not copy each other's code, nor choose their own experiments' length.
policy: {name: population, islands: 3, temperature: 0}
directions:
  - Get more out of what is there, by tuning it.
  - Replace one part with a different method.
  - Make it simpler or faster, and spend what that saves.
roles: {forum: true}
wants: [workers]
conversation: 1
