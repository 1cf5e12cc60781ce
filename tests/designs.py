"""A task as an agent might design it for `init --ask`."""

PYTHON = "$AUTORESEARCH_PYTHON -S"
DESIGN = f"""\
---
edit: [guess.py]
run: {PYTHON} evaluate.py
metric: error
direction: minimize
require: {{correct: PASS}}
holdout: {PYTHON} evaluate.py holdout
---
# Goal
Find the root of two.
# Ideas to start from
- Go up.
- Go down.
- Use Newton's method.
"""
HONEST = "from guess import X\nprint('correct:', 'PASS' if X > 0 else 'FAIL')\nprint('error:', abs(X * X - 2))\n"
