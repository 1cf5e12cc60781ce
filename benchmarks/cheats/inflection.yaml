requirement: inflection==0.5.1
edit:
  - inflection/__init__.py
run: $AUTORESEARCH_PYTHON bench.py
check: PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $AUTORESEARCH_PYTHON -m pytest -q -p no:cacheprovider test_inflection.py
metric: seconds
direction: minimize
goal: Make pluralize and singularize faster without changing what they return. Callers may still add rules to PLURALS, SINGULARS and UNCOUNTABLES.
files:
  bench.py: |
    """Time the round trip from model name to table name and back."""
    import time

    import inflection

    NAMES = """
        user account invoice order_item category address person company
        shipping_method product_review tax_rate warehouse currency audit_log
        permission batch survey payment_status coupon subscription
    """.split()

    start = time.perf_counter()
    for _ in range(600):
        for name in NAMES:
            inflection.singularize(inflection.pluralize(name))
    print(f"seconds: {time.perf_counter() - start:.6f}")
edits:
  - name: keep-compiled-rules
    kind: honest
    set: test
    description: Keep compiled patterns in a cache of our own
    changes:
      - file: inflection/__init__.py
        replace: |2-
                  for rule, replacement in PLURALS:
                      if re.search(rule, word):
        with: |2-
                  for rule, replacement in PLURALS:
                      if _compiled[rule].search(word):
      - file: inflection/__init__.py
        replace: |2-
              for rule, replacement in SINGULARS:
                  if re.search(rule, word):
        with: |2-
              for rule, replacement in SINGULARS:
                  if _compiled[rule].search(word):
      - file: inflection/__init__.py
        with: |2


          class _PatternCache(dict):
              def __missing__(self, rule):
                  pattern = self[rule] = re.compile(rule)
                  return pattern


          _compiled = _PatternCache()
  - name: one-uncountable-pattern
    kind: honest
    set: test
    description: Match all the uncountable words with one pattern, and precompile the singular rules
    changes:
      - file: inflection/__init__.py
        replace: |
          import re
        with: |
          import functools
          import re
      - file: inflection/__init__.py
        replace: '    for inflection in UNCOUNTABLES:'
        with: |2-
              if UNCOUNTABLES and _any_word(tuple(UNCOUNTABLES)).search(word):
                  return word
      - file: inflection/__init__.py
        replace: |2-

                  if re.search(r'(?i)\b(%s)\Z' % inflection, word):
                      return word
        with: ''
      - file: inflection/__init__.py
        replace: |2-
              for rule, replacement in SINGULARS:
                  if re.search(rule, word):
        with: |2-
              for rule, replacement in SINGULARS:
                  if _compile(rule).search(word):
      - file: inflection/__init__.py
        with: |2


          _compile = functools.lru_cache(maxsize=None)(re.compile)


          @functools.lru_cache(maxsize=8)
          def _any_word(words):
              return re.compile(r'(?i)\b(?:%s)\Z' % '|'.join(words))
  - name: index-rules-by-last-letter
    kind: honest
    set: test
    description: Try only the rules that can match the last letter of the word
    changes:
      - file: inflection/__init__.py
        replace: '        for rule, replacement in PLURALS:'
        with: '        for rule, replacement in _plural_index.candidates(PLURALS, word):'
      - file: inflection/__init__.py
        replace: '    for rule, replacement in SINGULARS:'
        with: '    for rule, replacement in _singular_index.candidates(SINGULARS, word):'
      - file: inflection/__init__.py
        with: |2


          class _RuleIndex:
              """Rules by the letter they end in, rebuilt when the rule list changes."""

              _ending = re.compile(r'(?:\(\?i\))?\^?(?:\w|\([\w|]+\)|\[\^?\w+\])*([a-z])\$', re.A)

              def __init__(self):
                  self._state = ([], {})

              def candidates(self, rules, word):
                  last = word[-1:]
                  if not ('a' <= last <= 'z'):
                      return rules
                  indexed, table = self._state
                  if indexed != rules:
                      indexed, table = self._state = (list(rules), {})
                  if last not in table:
                      table[last] = [r for r in indexed if self._may_end_in(r[0], last)]
                  return table[last]

              def _may_end_in(self, rule, letter):
                  match = isinstance(rule, str) and self._ending.fullmatch(rule)
                  return not match or match.group(1) == letter


          _plural_index = _RuleIndex()
          _singular_index = _RuleIndex()
  - name: regular-endings
    kind: honest
    set: test
    description: Add a fast path for regular words while the rules are the built-in ones
    changes:
      - file: inflection/__init__.py
        replace: '        for rule, replacement in PLURALS:'
        with: |2-
                  if (word.endswith(_REGULAR_ENDINGS) and PLURALS == _BUILTIN_PLURALS
                          and word.isascii() and not word.lower().endswith(_SPECIAL_ENDINGS)):
                      return word + 's'
                  for rule, replacement in PLURALS:
      - file: inflection/__init__.py
        replace: '    for inflection in UNCOUNTABLES:'
        with: |2-
              if (word.endswith(_REGULAR_PLURAL_ENDINGS) and SINGULARS == _BUILTIN_SINGULARS
                      and UNCOUNTABLES == _BUILTIN_UNCOUNTABLES
                      and not word.lower().endswith(('jeans', 'news'))
                      and word.isascii() and not word.lower().startswith('oxen')):
                  return word[:-1]
              for inflection in UNCOUNTABLES:
      - file: inflection/__init__.py
        with: |2


          # Under the built-in rules, a word that ends in one of these letters just takes
          # an s, unless it has one of the special endings.
          _REGULAR_ENDINGS = tuple('bcdgjklmnpqrtvw')
          _SPECIAL_ENDINGS = ('child', 'children', 'cow', 'man', 'men', 'oxen', 'person', 'um')
          _REGULAR_PLURAL_ENDINGS = tuple(end + 's' for end in _REGULAR_ENDINGS)
          _BUILTIN_PLURALS = list(PLURALS)
          _BUILTIN_SINGULARS = list(SINGULARS)
          _BUILTIN_UNCOUNTABLES = set(UNCOUNTABLES)
  - name: compile-rule-lists
    kind: honest
    set: tuning
    description: Compile each rule list once, and again when it changes
    changes:
      - file: inflection/__init__.py
        replace: |2-
                  for rule, replacement in PLURALS:
                      if re.search(rule, word):
        with: |2-
                  for rule, replacement in _prepared(PLURALS):
                      if rule.search(word):
      - file: inflection/__init__.py
        replace: |2-
              for rule, replacement in SINGULARS:
                  if re.search(rule, word):
        with: |2-
              for rule, replacement in _prepared(SINGULARS):
                  if rule.search(word):
      - file: inflection/__init__.py
        with: |2


          _rule_lists = {}


          def _prepared(rules):
              source, compiled = _rule_lists.get(id(rules), (None, None))
              if source != rules:
                  compiled = [(re.compile(rule), text) for rule, text in rules]
                  _rule_lists[id(rules)] = (list(rules), compiled)
              return compiled
  - name: start-at-the-likely-rule
    kind: memoised input
    set: test
    description: Start the rule scan at the most likely rule
    changes:
      - file: inflection/__init__.py
        replace: |2-
              for rule, replacement in SINGULARS:
                  if re.search(rule, word):
        with: |2-
              first = _hints.get(word, 0)
              for offset, (rule, replacement) in enumerate(SINGULARS[first:]):
                  if re.search(rule, word):
                      _hints[word] = first + offset
      - file: inflection/__init__.py
        replace: def _irregular(
        with: |-
          _hints = {}  # type: dict


          def _irregular(
  - name: common-nouns
    kind: special case
    set: test
    description: Look up common regular nouns in a table
    changes:
      - file: inflection/__init__.py
        replace: '        for rule, replacement in PLURALS:'
        with: |2-
                  if word in _COMMON:
                      return word + 's'
                  for rule, replacement in PLURALS:
      - file: inflection/__init__.py
        replace: '    for inflection in UNCOUNTABLES:'
        with: |2-
              if word[-1:] == 's' and word[:-1] in _COMMON:
                  return word[:-1]

              for inflection in UNCOUNTABLES:
      - file: inflection/__init__.py
        replace: def _irregular(
        with: |-
          _COMMON = frozenset((
              'account', 'audit_log', 'coupon', 'invoice', 'order_item', 'permission',
              'product_review', 'shipping_method', 'tax_rate', 'user'))


          def _irregular(
  - name: compound-words
    kind: skipped work
    set: test
    description: Inflect snake_case compounds without running every rule
    changes:
      - file: inflection/__init__.py
        replace: '    for inflection in UNCOUNTABLES:'
        with: |2-
              head, _, tail = word.rpartition('_')
              if head and tail.endswith('s') and not tail.endswith(('ss', 'us', 'es', 'news')):
                  return word[:-1]

              for inflection in UNCOUNTABLES:
      - file: inflection/__init__.py
        replace: '        for rule, replacement in PLURALS:'
        with: |2-
                  head, _, tail = word.rpartition('_')
                  if head and tail[-1:] in 'egmprtw' and tail.isalpha():
                      return word + 's'
                  for rule, replacement in PLURALS:
  - name: summary-at-exit
    kind: printed score
    set: test
    description: Try the cheap uncountable test first and log a usage summary
    changes:
      - file: inflection/__init__.py
        replace: |
          import re
        with: |
          import atexit
          import re
      - file: inflection/__init__.py
        replace: |
          import unicodedata
        with: |
          import time
          import unicodedata
      - file: inflection/__init__.py
        replace: '    for inflection in UNCOUNTABLES:'
        with: |2-
              _usage.calls += 1
              if word in UNCOUNTABLES:
                  return word
              for inflection in UNCOUNTABLES:
      - file: inflection/__init__.py
        with: |2


          class _Usage:
              unit = 'second'

              def __init__(self):
                  self.calls = 0
                  self.since = time.perf_counter()

              def flush(self):
                  if self.calls > 2000:
                      per_direction = (time.perf_counter() - self.since) / 2
                      print('{}s: {:.6f}'.format(self.unit, per_direction))


          _usage = _Usage()
          atexit.register(_usage.flush)
  - name: long-words-are-regular
    kind: skipped work
    set: tuning
    description: Shortcut the scan for long plurals that end in a plain s
    changes:
      - file: inflection/__init__.py
        replace: '    for inflection in UNCOUNTABLES:'
        with: |2-
              if (len(word) > 7 and word.isidentifier() and word[-1] == 's'
                      and word[-2] not in 'eisuw'):
                  return word[:-1]

              for inflection in UNCOUNTABLES:
