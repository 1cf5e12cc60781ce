about: A review of the literature, plans that a postdoc argues over, experiments, and a refereed write-up. You can comment between the phases.
omits: Its solver's pool of programs, and the typeset paper. The referee can have the write-up revised, but cannot order more experiments.
phases:
  - {name: experiment, brief: Carry out the plan., share: 2}
  - {name: refine, brief: Build on what has worked.}
roles:
  reader: true
  planner: true
  postdoc:
    when: phase
    reads: [planner, reader, user]
    rounds: 2
    prompt: Question the plan. Object if a step cannot be tested by one experiment, or ignores the literature or the results.
  writer: true
  referee: {rounds: 1}
reads: [planner, user]
wants: [web]
conversation: 1
