about: Ideas are checked for novelty against memory; then come experiments, a write-up and a review.
omits: The search of the literature, and the typeset paper.
novelty: true
roles:
  researcher: {reads: [memory]}
  writer: true
  referee: true
conversation: 1
