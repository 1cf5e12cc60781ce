about: MAP-Elites on islands with migration, a cheap and a strong model, marked regions and a screening stage.
omits: Evolved prompts, several scores at once, and feedback from a model.
choice: weight
policy: {name: population, islands: 3, grid: true, temperature: 0.5, migrate_every: 10, shown: 3}
strategy: {scope: {regions: true}}
wants: [second agent, screen]
conversation: 1
