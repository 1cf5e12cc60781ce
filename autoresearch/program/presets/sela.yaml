about: Monte Carlo tree search over insights for each stage, proposed up front.
omits: Its cache of each stage's code, and its preference for deep nodes.
policy: {name: mcts, drafts: 0, children: 3}
stages: [data, model, training]
roles:
  proposer:
    when: start
    tools: read
    gives: directions
    prompt: "List three insights for each of the stages {{ stages | join(', ') }}, one on a line, as `- STAGE: insight`."
conversation: 1
