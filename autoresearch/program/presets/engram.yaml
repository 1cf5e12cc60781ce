about: Each fresh agent starts from an archivist's digest, and opens the archive only when it needs to.
omits: An agent lasts one edit here, not many experiments.
roles: {archivist: {every: 3}}
recent: 3
conversation: 1
