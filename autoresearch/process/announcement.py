"""How `setup` and the referee speak with the runner, apart from their progress and scores."""

from pathlib import Path

NOTE = "note:"  # starts a line that stays on the screen
FINGERPRINT = "fingerprint:"  # starts a line that says what scores can be compared with
# While this is set, a command that would download much says how much, and exits with this status instead.
HOLD_VARIABLE = "AUTORESEARCH_HOLD_DOWNLOADS"
HELD_STATUS = 75

STANDBY_FLAG = "--standby"  # names the file that will hold the run's variables, once its turn has come


def is_ready_file(orders: Path) -> Path:
    """The referee makes it when it has begun to wait."""
    return orders.with_suffix(".ready")
