about: Islands that evolve one marked region, shown the best two in order. The worst islands are reseeded.
omits: Its clusters by score, and its millions of samples.
policy: {name: population, islands: 4, temperature: 0, shown: 2, reseed_every: 20}
strategy: {scope: {regions: true}}
conversation: 1
