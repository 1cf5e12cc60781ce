about: A researcher proposes each idea, and a developer implements it.
omits: Parallel traces that are merged at the end, and debugging on a sample of the data.
roles: {researcher: true}
conversation: 1
