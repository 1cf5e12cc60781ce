"""How a `setup` command speaks to the runner, apart from its progress."""

NOTE = "note:"  # starts a line that stays on the screen
FINGERPRINT = "fingerprint:"  # starts a line that says what scores can be compared with
# While this is set, a command that would download much says how much, and exits with this status instead.
HOLD_VARIABLE = "AUTORESEARCH_HOLD_DOWNLOADS"
HELD_STATUS = 75
