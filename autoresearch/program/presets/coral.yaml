about: Lasting agents, each on a line of its own, who share attempts and notes, and are reminded to reflect, consolidate and pivot.
omits: >-
  Shared skills, sub-agents, and reminders that the agents set themselves. The notes are one notebook of 6,000
  characters. An agent copies another's attempt from its diff, and cannot check it out. A conversation is not compacted,
  but begins afresh.
policy: {name: population, islands: 3, parents: latest, repairs: 2, shown: 3, show: islands}
reminders:
  reflect:
    prompt: >-
      Other agents work beside you, and share the archive and the notebook. The files hold your own latest attempt,
      better or not. First reflect on your last result: note what caused it, what surprised you, and how sure you are.
  consolidate:
    every: 10
    prompt: "Consolidate the notebook: merge everyone's notes into findings, contradictions and open questions."
  pivot:
    when: stall
    every: 5
    prompt: >-
      You have not beaten your own best for a while. Pivot: take the most promising idea that nobody has really tried,
      however hard, and give it three experiments before you judge it.
memory: false
wants: [workers, notebook, web]
conversation: 100
