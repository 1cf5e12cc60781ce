about: Strategies choose the parent, the operator and the examples. On a stall, a strategist mutates the one that made the most progress.
omits: A strategy is a setting of the policy, not new code. Its score is its gain for an experiment, however high it began.
policy: {name: population, size: 100, temperature: 100, shown: 2, show: random}
roles: {strategist: true}
memory: false
conversation: 1
