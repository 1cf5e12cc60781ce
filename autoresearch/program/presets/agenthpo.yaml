about: Hyperparameters only, from the log of earlier trials. With the tuner as a second agent, it is a hybrid.
omits: Its executor is the runner here.
strategy: {scope: {constants: true}}
