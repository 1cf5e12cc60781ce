about: Hyperparameters only, chosen from the logs and curves of earlier runs, with its reasons carried on. With the tuner, it is a hybrid.
omits: Its executor is the runner here, so no second agent analyses the logs. Curves come as numbers, not as pictures.
strategy: {scope: {constants: true}}
logs: 3
reads: [replies]
reminders:
  reason:
    prompt: Say in your reply what the logs and curves show, and why that calls for these values. Your next turns read it.
