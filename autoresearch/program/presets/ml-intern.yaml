about: One long conversation with tools, compacted as it grows, corrected when it repeats itself, with a cap of 300 experiments.
omits: >-
  Its own tools for papers, data sets and cloud jobs, and its sub-agents. Repeats are found among edits, not among calls
  of tools. The agent cannot end the session. A failed turn or a restart ends the conversation without a summary.
roles:
  compactor:
    when: handover
    reads: [compactor]
    prompt: >-
      Summarise this whole conversation, with the summary that it began from, so that the work can go on from yours
      alone: the decisions and their reasons, what you measured, what is ruled out, and what you were about to do.
correct_after: 3
max_experiments: 300
memory: false
wants: [shell, web]
conversation: 300
