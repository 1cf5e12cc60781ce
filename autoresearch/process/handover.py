"""Pass a device from one run to the next. The runner and a referee signal by files that the trainer cannot write."""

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
    """One run's signal files, in the order in which they appear.

    A run that was not started early has only the last two.
    """

    folder: Path

    @classmethod
    def from_environment(cls) -> "Handover | None":
        folder = os.environ.get(HANDOVER_VARIABLE)
        return cls(Path(folder)) if folder else None

    @property
    def ready(self) -> Path:
        """The file by which the referee says that it has begun to wait."""
        return self.folder / "ready"

    @property
    def orders(self) -> Path:
        """The file by which the runner says that the code is in place, and the trainer may set itself up.

        It holds the run's variables.
        """
        return self.folder / "orders.json"

    @property
    def turn(self) -> Path:
        """The file by which the runner gives this run the device. It holds the run's variables again, up to date."""
        return self.folder / "turn.json"

    @property
    def training(self) -> Path:
        """The file by which the referee says that set-up is over.

        The device waits for set-up, which may use every core.
        """
        return self.folder / "training"

    @property
    def scoring(self) -> Path:
        """The file by which the referee says that the rest of this run is not timed."""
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
