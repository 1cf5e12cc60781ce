about: A reading of your references, a plan, experiments and a write-up. You can comment between the phases.
omits: The search of the literature, and the dialogue between roles.
phases:
  - {name: experiment, brief: Carry out the plan., share: 2}
  - {name: refine, brief: Build on what has worked.}
roles: {reader: true, planner: true, writer: true}
reads: [planner, user]
conversation: 1
