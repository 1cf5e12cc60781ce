about: A search of the literature, a tree in four stages, each seeded by the last one's best, and a write-up.
omits: Feedback on figures from a vision model, a manager who judges when a stage is done, and the typeset paper.
policy: {name: tree, drafts: 0}
phases:
  - {name: make it work, brief: Find an approach that works., policy: {name: tree, drafts: 3}}
  - {name: tune, brief: Tune the best approach., scope: {constants: true}}
  - {name: explore, brief: Try new ideas on it., share: 2}
  - {name: ablate, brief: Find out which parts matter., operator: ablate}
roles: {reader: {reads: []}, writer: true}
memory: false
wants: [web]
conversation: 1
