about: A chain of product manager, architect, project manager, engineer and tester, whose tests send the edit back up to three times.
omits: The chain makes one change to your code, not a new code base. Its tests are thrown away after that change. Its diagrams.
policy: {name: greedy, repairs: 3, repair_check: true}
roles:
  manager:
    when: turn
    uses: [web]
    prompt: Write the next change's requirement under the headings Goal, Evidence and Acceptance.
  architect:
    when: turn
    tools: read
    reads: [manager]
    prompt: Turn the requirement into a design under the headings Files, Interfaces and Steps.
  project manager:
    when: turn
    reads: [manager, architect]
    prompt: Break the design into the engineer's tasks, in order, under the headings Tasks and Depends on.
  tester:
    when: review
    tools: read
    uses: [shell]
    reads: [manager, architect]
    rounds: 3
    gives: veto
    prompt: >-
      {{ "Write unit tests in $TMPDIR and run them" if "shell" in tools else "Work through test cases by hand" }}, for the
      acceptance and the interfaces of this edit. Object only if one fails, and then quote it.
memory: false
wants: [shell]
conversation: 1
