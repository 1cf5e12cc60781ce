about: Fixed phases, each with a planner who analyses the data, a developer and a reviewer, gated by tests.
omits: Its library of tools, and its summariser. Analysis is part of planning, not a phase of its own.
policy: {name: greedy, repairs: 3, repair_check: true}
phases:
  - {name: clean, brief: "Fix faults in the data, or in how it is read."}
  - {name: features, brief: Improve what the method is given to work with.}
  - {name: model, brief: "Improve the method itself, and tune it."}
roles: {planner: {reads: [], uses: [shell]}, reviewer: true}
wants: [check]
conversation: 1
