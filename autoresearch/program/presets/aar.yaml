about: Parallel researchers, each with a direction, a conversation and a line of work of its own, who share findings and code.
omits: >-
  Three researchers, not nine. The runner times their experiments. The forum is the notebook, of 6,000 characters, and
  code is passed on as diffs. A conversation is not compacted, but begins afresh.
policy: {name: population, islands: 3, parents: latest, repairs: 2, shown: 3, show: islands}
directions:
  - Get more out of what is there, by tuning it.
  - Replace one part with a different method.
  - Make it simpler or faster, and spend what that saves.
reminders:
  forum:
    prompt: >-
      Other researchers work beside you, and the notebook is your forum: read their findings there, and post yours. The
      best code of each is shown above, to borrow from. The files hold your own latest attempt, better or not. If it
      failed, find out why from its log and mend it or take it back, but keep to your direction.
memory: false
wants: [workers, notebook]
conversation: 100
