"""Seeds each parameter by its name, so that two runs on one seed start alike wherever their models are alike."""

import inspect
import linecache
import re
import zlib
from collections import Counter
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

RANDOM_FUNCTION = re.compile("rand|normal|uniform|bernoulli|multinomial")
ATTRIBUTE = re.compile(r"self\.(\w+)")


class SeedingByName(TorchFunctionMode):
    """Seeds torch afresh before each random draw. It changes no distribution, however a parameter is initialised.

    Torch learns a parameter's name only after its weights are drawn. So the name is read from the source: each
    `__init__` on the stack gives the first `self.name` on its line, as in `blocks#3.attention#1.query#1`.
    """

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._names: dict[torch.nn.Module, str] = {}
        self._uses = Counter[str]()

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        if RANDOM_FUNCTION.search(getattr(function, "__name__", "")):
            name = self._numbered(self._name_at(inspect.currentframe()))
            torch.manual_seed(zlib.crc32(f"{self._seed} {name}".encode()))
        return function(*arguments, **(options or {}))

    def __exit__(self, *error: Any) -> None:
        super().__exit__(*error)  # type: ignore[no-untyped-call]
        self._names.clear()
        torch.manual_seed(self._seed)  # so that later draws, such as dropout's, do not depend on the last parameter

    def _name_at(self, frame: FrameType | None) -> str:
        if frame is None:
            return ""
        outer = self._name_at(frame.f_back)
        module = frame.f_locals.get("self") if frame.f_code.co_name == "__init__" else None
        if not isinstance(module, torch.nn.Module):
            return outer
        if module not in self._names:
            self._names[module] = self._numbered(outer)
        attribute = ATTRIBUTE.search(linecache.getline(frame.f_code.co_filename, frame.f_lineno))
        return f"{self._names[module]}.{attribute[1] if attribute else ''}"

    def _numbered(self, name: str) -> str:
        self._uses[name] += 1
        return f"{name}#{self._uses[name]}"
