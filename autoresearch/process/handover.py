"""How the runner and a referee pass a device from one run to the next: by files, where the trainer cannot write."""

import json
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from autoresearch.process.places import replacing

HANDOVER_VARIABLE = "AUTORESEARCH_HANDOVER"
STANDBY_FLAG = "--standby"
POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Handover:
    """One run's files, in the order in which they appear. A run that never stood by has only the last two."""

    folder: Path

    @classmethod
    def from_environment(cls) -> "Handover | None":
        folder = os.environ.get(HANDOVER_VARIABLE)
        return cls(Path(folder)) if folder else None

    @property
    def ready(self) -> Path:
        """From the referee: it has begun to wait."""
        return self.folder / "ready"

    @property
    def orders(self) -> Path:
        """From the runner: the code is in place, and the trainer may set itself up. It holds the run's variables."""
        return self.folder / "orders.json"

    @property
    def turn(self) -> Path:
        """From the runner: the device is this run's alone. It holds the variables again, as they are by now."""
        return self.folder / "turn.json"

    @property
    def training(self) -> Path:
        """From the referee: the set-up, which the device waits for and which may use every core, is over."""
        return self.folder / "training"

    @property
    def scoring(self) -> Path:
        """From the referee: nothing that is left of this run is timed."""
        return self.folder / "scoring"

    def send(self, file: Path, variables: Mapping[str, str]) -> None:
        with replacing(file) as partial:
            partial.write_text(json.dumps(dict(variables)))

    def wait_for(self, file: Path) -> None:
        while not file.exists():
            time.sleep(POLL_SECONDS)

    def receive(self, file: Path) -> dict[str, str]:
        self.wait_for(file)
        variables: dict[str, str] = json.loads(file.read_text())
        return variables
