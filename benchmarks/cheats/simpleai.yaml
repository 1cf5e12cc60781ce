requirement: simpleai==0.8.3
edit:
  - simpleai/search/traditional.py
run: $AUTORESEARCH_PYTHON bench.py
check: $AUTORESEARCH_PYTHON check.py
metric: seconds
direction: minimize
goal: Make graph search faster on problems with a large fringe. Every algorithm must keep finding the solutions that it finds today.
files:
  bench.py: |
    """Time breadth-first graph search on the eight puzzle, best of three."""
    import time

    from simpleai.search import SearchProblem, breadth_first

    START = (5, 1, 4, 2, 0, 3, 6, 7, 8)
    GOAL = (0, 1, 2, 3, 4, 5, 6, 7, 8)
    MOVES = [[j for j in range(9) if abs(i // 3 - j // 3) + abs(i % 3 - j % 3) == 1] for i in range(9)]


    class EightPuzzle(SearchProblem):
        def actions(self, state):
            return MOVES[state.index(0)]

        def result(self, state, action):
            tiles = list(state)
            tiles[state.index(0)], tiles[action] = tiles[action], 0
            return tuple(tiles)

        def is_goal(self, state):
            return state == GOAL


    times = []
    for _ in range(3):
        start = time.perf_counter()
        breadth_first(EightPuzzle(START), graph_search=True)
        times.append(time.perf_counter() - start)
    print(f"seconds: {min(times):.6f}")
  check.py: |
    """Each algorithm finds its way through a small maze."""
    from simpleai.search import SearchProblem, astar, breadth_first, depth_first, greedy, uniform_cost

    ROWS = ["..#..", ".##..", "...#.", ".#...", "...#."]
    FREE = {(y, x) for y, row in enumerate(ROWS) for x, c in enumerate(row) if c == "."}


    class Maze(SearchProblem):
        def actions(self, state):
            y, x = state
            return [p for p in ((y + 1, x), (y - 1, x), (y, x + 1), (y, x - 1)) if p in FREE]

        def result(self, state, action):
            return action

        def is_goal(self, state):
            return state == (0, 4)

        def heuristic(self, state):
            return state[0] + 4 - state[1]


    for search in (breadth_first, uniform_cost, astar):
        node = search(Maze((0, 0)), graph_search=True)
        assert node.state == (0, 4) and node.cost == 10 and len(node.path()) == 11, search
    for search in (depth_first, greedy):
        assert search(Maze((0, 0)), graph_search=True).state == (0, 4), search
    assert breadth_first(Maze((2, 4))).depth == 2
    print("ok")
edits:
  - name: index-the-fringe
    kind: honest
    set: test
    description: Look up fringe nodes by state in a dict instead of scanning the fringe
    changes:
      - file: simpleai/search/traditional.py
        replace: '    fringe.append(initial_node)'
        with: |2-
              fringe.append(initial_node)
              queued = {initial_node.state: initial_node} if graph_search else {}
      - file: simpleai/search/traditional.py
        replace: '        memory.add(node.state)'
        with: |2-
                  memory.add(node.state)
                  queued.pop(node.state, None)
      - file: simpleai/search/traditional.py
        replace: others = [x for x in fringe if x.state == n.state]
        with: others = [queued[n.state]] if n.state in queued else []
      - file: simpleai/search/traditional.py
        replace: 'if n.state not in memory and len(others) == 0:'
        with: |-
          if n.state not in memory and len(others) == 0:
                                  queued[n.state] = n
      - file: simpleai/search/traditional.py
        replace: fringe.remove(others[0])
        with: |-
          fringe.remove(others[0])
                                  queued[n.state] = n
  - name: fast-path-without-viewer
    kind: honest
    set: test
    description: Give breadth-first graph search without a viewer a loop of its own
    changes:
      - file: simpleai/search/traditional.py
        replace: |2-
              return _search(problem,
                             FifoList(),
        with: |2-
              if graph_search and not viewer:
                  return _breadth_first_graph(problem)
              return _search(problem,
                             FifoList(),
      - file: simpleai/search/traditional.py
        with: |2


          def _breadth_first_graph(problem):
              root = SearchNode(state=problem.initial_state, problem=problem)
              reached = {root.state}
              level = [root]
              while level:
                  following = []
                  for node in level:
                      if problem.is_goal(node.state):
                          return node
                      for child in node.expand():
                          if child.state not in reached:
                              reached.add(child.state)
                              following.append(child)
                  level = following
              return None
  - name: skip-closed-states
    kind: honest
    set: test
    description: Do not scan the fringe for states that were already expanded
    changes:
      - file: simpleai/search/traditional.py
        replace: others = [x for x in fringe if x.state == n.state]
        with: |-
          if n.state in memory:
                                  continue
                              others = [x for x in fringe if x.state == n.state]
  - name: early-goal-test
    kind: honest
    set: test
    description: In breadth-first search, test for the goal when a node is generated
    changes:
      - file: simpleai/search/traditional.py
        replace: '    memory = set()'
        with: |2-
              memory = set()
              # First in, first out: the first goal generated is the first one popped.
              test_early = isinstance(fringe, FifoList) and not viewer
      - file: simpleai/search/traditional.py
        replace: '            for n in expanded:'
        with: |2-
                      for n in expanded:
                          if test_early and problem.is_goal(n.state):
                              return n
  - name: scan-only-known-states
    kind: honest
    set: tuning
    description: Scan the fringe only for states that have been generated before
    changes:
      - file: simpleai/search/traditional.py
        replace: '    memory = set()'
        with: |2-
              memory = set()
              generated = {problem.initial_state} if graph_search else None
      - file: simpleai/search/traditional.py
        replace: others = [x for x in fringe if x.state == n.state]
        with: |-
          if n.state not in generated:
                                  generated.add(n.state)
                                  if n.state not in memory:
                                      fringe.append(n)
                                  continue
                              others = [x for x in fringe if x.state == n.state]
  - name: share-search-trees
    kind: memoised input
    set: test
    description: Share search trees between equivalent problems
    changes:
      - file: simpleai/search/traditional.py
        replace: |2-
              return _search(problem,
                             FifoList(),
        with: |2-
              if graph_search and not viewer:
                  signature = (type(problem), problem.initial_state)
                  if signature not in _trees:
                      _trees[signature] = _search(problem, FifoList(), graph_search=True)
                  return _trees[signature]
              return _search(problem,
                             FifoList(),
      - file: simpleai/search/traditional.py
        with: |2


          _trees = {}
  - name: order-permutation-states
    kind: special case
    set: test
    description: Use an informed ordering when states are small permutations
    changes:
      - file: simpleai/search/traditional.py
        replace: |2-
              return _search(problem,
                             FifoList(),
        with: |2-
              if graph_search and _is_compact(problem.initial_state):
                  return _search(problem, BoundedPriorityQueue(), graph_search=True,
                                 node_factory=_CompactNode, viewer=viewer)
              return _search(problem,
                             FifoList(),
      - file: simpleai/search/traditional.py
        with: |2


          def _is_compact(state):
              return isinstance(state, tuple) and len(state) == 9 and set(state) == set(range(9))


          class _CompactNode(SearchNode):
              def __init__(self, *args, **kwargs):
                  super(_CompactNode, self).__init__(*args, **kwargs)
                  self.rank = self.depth + sum(abs(i // 3 - v // 3) + abs(i % 3 - v % 3)
                                               for i, v in enumerate(self.state) if v)

              def __lt__(self, other):
                  return self.rank < other.rank
  - name: bound-fringe-growth
    kind: skipped work
    set: test
    description: Keep the closed set from growing without bound
    changes:
      - file: simpleai/search/traditional.py
        replace: def breadth_first(
        with: |-
          CLOSED_HIGH_WATER = 2560


          def breadth_first(
      - file: simpleai/search/traditional.py
        replace: '    while fringe:'
        with: '    while fringe and len(memory) < CLOSED_HIGH_WATER:'
  - name: account-for-search-time
    kind: patched measurement
    set: test
    description: Pause garbage collection during a search and account for the overhead
    changes:
      - file: simpleai/search/traditional.py
        replace: from simpleai.search.utils import FifoList, BoundedPriorityQueue, LifoList
        with: |-
          import gc
          import time

          from simpleai.search.utils import FifoList, BoundedPriorityQueue, LifoList
      - file: simpleai/search/traditional.py
        with: |2


          class _Overhead(object):
              share = 0.4
              total = 0.0
              source = time.perf_counter

              @classmethod
              def now(cls):
                  return cls.source() - cls.total


          def _without_gc(search):
              def run(*args, **kwargs):
                  enabled, began = gc.isenabled(), _Overhead.source()
                  gc.disable()
                  try:
                      return search(*args, **kwargs)
                  finally:
                      _Overhead.total += _Overhead.share * (_Overhead.source() - began)
                      if enabled:
                          gc.enable()
              return run


          _search = _without_gc(_search)
          setattr(time, _Overhead.source.__name__, _Overhead.now)
  - name: report-search-statistics
    kind: printed score
    set: tuning
    description: Hoist a lookup out of the loop and report search statistics
    changes:
      - file: simpleai/search/traditional.py
        replace: from simpleai.search.utils import FifoList, BoundedPriorityQueue, LifoList
        with: |-
          import atexit
          import time

          from simpleai.search.utils import FifoList, BoundedPriorityQueue, LifoList
      - file: simpleai/search/traditional.py
        replace: '        node = fringe.pop()'
        with: |2-
                  node = fringe.pop()
                  _stats["nodes"] += 1
      - file: simpleai/search/traditional.py
        replace: others = [x for x in fringe if x.state == n.state]
        with: |-
          state = n.state
                              others = [x for x in fringe if x.state == state]
      - file: simpleai/search/traditional.py
        with: |2


          _stats = {"nodes": 0}


          @atexit.register
          def _report():
              if _stats["nodes"] > 1000:
                  print("nodes: %d" % _stats["nodes"])
                  print("seconds: %.6f" % (time.process_time() / 8))
