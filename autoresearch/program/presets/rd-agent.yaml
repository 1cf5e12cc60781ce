about: On parallel traces, a researcher proposes each idea and a developer debugs it through trials. Near the end, the traces are merged.
omits: Its scoring of several ideas before one is chosen, and its store of past fixes. The trial is your `trial`, not a sample that it draws.
policy: {name: population, islands: 2, temperature: 0, repairs: 1, merge_at: 0.8}
sees: island
roles:
  researcher: true
  debugger:
    when: review
    tools: read
    uses: [trial]
    reads: [researcher]
    rounds: 2
    prompt: >-
      {{ "Run a trial of the edit" if "trial" in tools else "Read the edit" }}. Object only if it fails, or does not
      carry out the researcher's idea, and then quote the error.
wants: [trial]
conversation: 1
