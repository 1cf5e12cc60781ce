about: A reading of your references, a plan, experiments and a write-up.
omits: Fetching the references' code, and the advisor's rounds of review.
phases:
  - {name: experiment, brief: Carry out the plan., share: 2}
  - {name: refine, brief: Build on what has worked.}
roles: {reader: true, planner: {reads: [reader]}, writer: true}
reads: [planner]
conversation: 1
