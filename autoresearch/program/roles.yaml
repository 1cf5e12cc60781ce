# The roles that a system can call by name. A preset or program.md may override any field, or define its own.
planner:
  when: phase
  tools: read
  reads: [reader, user]
  prompt: Plan this phase. List up to five steps in order, each one edit, with what would show that it worked.
researcher:
  when: turn
  tools: read
  prompt: Propose the one edit most worth trying next, with its mechanism and what you expect. Someone else writes it.
reviewer:
  when: review
  tools: read
  gives: veto
  prompt: >-
    Review the edit for bugs, and for anything that would fake the score. Doubt about its merit is no reason to refuse
    it, since the run will tell. End with a line that is either APPROVE, or REJECT and the fault.
supervisor:
  when: interval
  every: 3
  prompt: >-
    You supervise the researcher, and cannot see the code. Question their reasoning: what do the results really show,
    and what is being assumed? If they are going in circles, redirect them. Write five sentences at most.
archivist:
  when: interval
  reads: [archivist]
  prompt: >-
    Rewrite your digest for a successor who will start with nothing else: what works and why, what is ruled out, and what
    to try next. Keep what still holds from the last one. Write 300 words at most.
strategist:
  when: stall
  gives: policy
  prompt: |-
    The search has stalled. Its policy is {{ policy }}.
    What each policy so far has gained for an experiment, the best first:
    {% for settings, gain in policies %}
    - {{ gain | amount }}: {{ settings }}
    {% endfor %}
    Mutate the best one: reply with one JSON object that has the keys to change in it.
    {% if "parents" in policy %}
    - The parent: `parents` is rank, puct or latest. By rank, `temperature` 0 takes the best, and 100 takes any.
    - The operator: `crossover` and `bolder` are the shares of turns that cross two solutions, or change the structure.
    - The examples: `shown` says how many, and `show` is best, puct or random.
    {% endif %}
forum:
  when: interval
  every: 2
  keeps: 6
  reads: [forum]
  prompt: Post to the researchers' forum what the latest results mean for the other lines of work, in three sentences.
reader:
  when: start
  tools: read
  uses: [web]
  reads: [references]
  prompt: >-
    Read the references and the code{{ ", and search the literature on the web" if "web" in tools }}. List the methods
    that could raise the score here, each with its source. Cite nothing that you have not seen.
writer:
  when: end
  gives: write-up
  prompt: >-
    Write up this session for a colleague: the question, what was tried, what seems to explain the results, and the
    limits. Write prose only. The runner adds every figure and table, and takes yours out.
referee:
  when: end
  reads: [writer]
  gives: write-up
  prompt: Review the write-up against the results. Say which claims they bear out and which not. Write prose only.
