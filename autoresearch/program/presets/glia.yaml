about: A researcher who analyses each result with a shell, in a lasting dialogue with a supervisor who has no tools and sees no code.
omits: Its variant with several contexts at once. The runner makes the scored runs, so the two speak once for each experiment.
roles:
  supervisor: {every: 1, conversation: 100, reads: [replies]}
reminders:
  analyse:
    prompt: >-
      Before you edit, analyse the last result with your tools: measure, and find the cause. Then say in your reply what
      you found, and answer the supervisor, who reads your words but not your code.
tools: [shell, trial, archive]
memory: false
wants: [shell]
conversation: 100
