about: A survey of the literature and a plan. An advisor holds each edit to both, and sends it back until it agrees. Then a write-up.
omits: Cloning the references' code, the choice among several ideas, and the paper's drafts section by section.
phases:
  - {name: experiment, brief: Carry out the plan., share: 2}
  - {name: refine, brief: Build on what has worked.}
roles:
  reader: true
  planner: {reads: [reader]}
  advisor:
    when: review
    tools: read
    uses: [shell]
    reads: [reader, planner]
    rounds: 2
    prompt: >-
      Hold the edit to the survey and the plan, one concept at a time. Object if it leaves one out or gets one wrong, and
      say how to mend it.
  writer: true
reads: [planner]
wants: [web]
conversation: 1
