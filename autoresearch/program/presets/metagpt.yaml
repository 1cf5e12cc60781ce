about: A fixed chain of roles that pass documents on, with up to three repairs against `check`.
omits: Its project manager, and an engineer who writes new tests.
policy: {name: greedy, repairs: 3, repair_check: true}
roles:
  manager: {when: turn, prompt: "Write the next change's requirement under the headings Goal, Evidence and Acceptance."}
  architect:
    when: turn
    tools: read
    reads: [manager]
    prompt: Turn the requirement into a design under the headings Files, Interfaces and Steps.
wants: [check]
conversation: 1
