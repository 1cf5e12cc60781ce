"""How another terminal reaches the runner: it leaves a small file, which the runner turns into an event."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from autoresearch.history.events import EVENT, Asked, StopAsked
from autoresearch.process.places import replacing


@dataclass(frozen=True)
class Inbox:
    """One runner's folder of requests. What a dead runner never read is not for its successor."""

    folder: Path

    def post(self, name: str, event: Asked | StopAsked) -> None:
        with replacing(self.folder / f"{name}.json") as partial:
            partial.write_text(event.model_dump_json(), "utf-8")

    def take(self) -> list[Asked | StopAsked]:
        events = []
        for path in sorted(self.folder.glob("*.json")):
            with suppress(ValueError, FileNotFoundError):
                text = path.read_bytes()
                path.unlink()
                event = EVENT.validate_json(text)
                if isinstance(event, Asked | StopAsked):
                    events.append(event)
        return events
