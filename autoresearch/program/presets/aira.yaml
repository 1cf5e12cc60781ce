about: Monte Carlo tree search without rollouts, five children to a node. A prompt lists only the node and its other children.
omits: Its cues of complexity, and the memory of a whole chain of repairs.
policy: {name: mcts, children: 5, exploration: 0.25, debug: 1}
sees: siblings
conversation: 1
