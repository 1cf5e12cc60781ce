about: Each idea is checked for novelty against the literature and memory, and revised. After the experiments, a referee has the write-up revised.
omits: An idea gets one experiment, not five, and the session one write-up. The typeset paper, and the ensemble of referees.
novelty: true
roles:
  researcher: {reads: [memory]}
  critic:
    when: turn
    uses: [web]
    reads: [researcher, memory]
    rounds: 2
    prompt: >-
      Check the researcher's idea for novelty{{ ", by a search of the literature on the web" if "web" in tools }}. Object
      if it has been tried here, or if published work already settles it, and name where.
  writer: true
  referee: {rounds: 1}
wants: [web]
conversation: 1
