about: Hyperparameters only, from the log of earlier trials. `with_tuner` makes it a hybrid.
omits: Its executor is the runner here.
strategy: {scope: {constants: true}}
