"""The lines, variables and exit status by which `setup` and the referee talk to the runner, besides their scores."""

NOTE = "note:"  # starts a line that stays on the screen
FINGERPRINT = "fingerprint:"  # starts a line that says what scores can be compared with
FINGERPRINT_VARIABLE = "AUTORESEARCH_FINGERPRINT"  # gives the rest of that line to each job of the session
# While this is set, a command that would download much says how much, and exits with this status instead.
HOLD_VARIABLE = "AUTORESEARCH_HOLD_DOWNLOADS"
HELD_STATUS = 75
STOPPED_EARLY = "The build stopped early:"  # starts a line of the referee's build, which gives the cause
