about: MAP-Elites on islands with migration, a cheap and a strong model, marked regions, a screening stage and evolved prompts.
omits: Grades from a model. The prompts are rewritten from the results, with no scores of their own. Scores under `also` count in the verdict, not in the grid.
choice: weight
policy: {name: population, islands: 3, grid: true, temperature: 0.5, migrate_every: 10, shown: 3}
strategy: {scope: {regions: true}}
roles:
  prompter:
    when: interval
    every: 10
    reads: [prompter]
    gives: directions
    prompt: >-
      Write the instructions for the next prompts, as a list of three, each on one line. Of your last ones, keep what
      the results bear out, and replace the rest.
wants: [second agent, screen]
conversation: 1
