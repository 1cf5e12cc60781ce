about: An agent lasts many experiments, and then adds to a digest. A fresh one starts from that, and opens the archive when it needs to.
omits: >-
  An agent hands over after ten experiments or 60,000 tokens, not when it judges itself spent, and not at all if its turn
  fails or the runner restarts. The digest holds this session's last five entries, and comes in the prompt.
roles:
  archivist:
    when: handover
    keeps: 5
    prompt: >-
      Write your entry in the research digest: the approaches that you tried, what you learnt, what failed and why, and
      what to try next. Do not repeat the earlier entries. Write 300 words at most.
tools: [shell, trial, archive]
recent: 3
conversation: 10
