about: Monte Carlo tree search without rollouts, five children to a node.
omits: Its operators' scoped memories and cues of complexity.
policy: {name: mcts, children: 5, exploration: 0.25, debug: 1}
conversation: 1
