"""Reads `system` in program.md, which is a preset's name or file, a mapping, or a name with overrides."""

from pathlib import Path
from typing import Any

import yaml

from autoresearch.process import per_command
from autoresearch.search.setting import nearest, switch
from autoresearch.search.system import System
from autoresearch.text import decode

PRESETS = Path(__file__).with_name("presets")
ROLES = Path(__file__).with_name("roles.yaml")
DEFAULT = "autoresearch"
LARGEST_BYTES = 100_000


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def default_system() -> System:
    return System.model_validate(read_system(DEFAULT, None))


def read_system(value: Any, root: Path | None) -> Any:
    """Merge the value of `system` over its preset, and return the mapping that `System` validates."""
    if isinstance(value, System):
        return value
    if not isinstance(value, str | dict):
        raise ValueError("give a preset's name, or a mapping. `autoresearch systems` lists the presets.")
    own = dict(value) if isinstance(value, dict) else {"name": value}
    name = str(own.pop("name", None) or "").strip()
    base = _preset(name or DEFAULT, root or Path())
    if not name:
        base |= {"name": "custom", "about": "", "omits": ""}
    merged = _merge(base, own)
    roles = merged.get("roles", {})
    if isinstance(roles, list):
        roles = dict.fromkeys(map(str, roles))
    if isinstance(roles, dict):
        merged["roles"] = _with_defaults(roles)
        for name in roles.keys() - merged["roles"].keys():
            _forget(name, merged)
    return merged


def _forget(name: str, system: dict[str, Any]) -> None:
    """Remove a switched-off role from what the others read, and drop any critic that would send its work back."""
    roles = system["roles"]
    for other, role in list(roles.items()):
        if not isinstance(role, dict) or not isinstance(role.get("reads"), list) or name not in role["reads"]:
            continue
        if role.get("rounds") and role.get("when") != "review" and role["reads"][0] == name:
            del roles[other]
        else:
            roles[other] = role | {"reads": [source for source in role["reads"] if source != name]}
    if isinstance(system.get("reads"), list):
        system["reads"] = [source for source in system["reads"] if source != name]


def _with_defaults(roles: dict[str, Any]) -> dict[str, Any]:
    """Return the roles that are switched on, each merged over the built-in role of the same name."""
    chosen = {}
    for name, given in roles.items():
        fields = switch(given)
        if fields is not None:
            chosen[name] = _merge(_load(ROLES).get(name), fields)
    return chosen


def _preset(name: str, root: Path) -> dict[str, Any]:
    word = name.lower().replace("_", "-")
    if name.endswith((".yaml", ".yml")):
        path = root / name
    elif word in preset_names():
        path = PRESETS / f"{word}.yaml"
    else:
        raise ValueError(f"there is no system {name!r}. {nearest(word, preset_names())}")
    return _load(path) | {"name": path.stem}


@per_command.cached
def _load(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > LARGEST_BYTES:
            raise ValueError(f"{path.name} is over {LARGEST_BYTES // 1000} kB, too large for a system.")
        fields = yaml.safe_load(decode(path.read_bytes()))
    except (OSError, yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{path.name} cannot be read: {error}") from error
    if not isinstance(fields, dict):
        raise ValueError(f"{path.name} must hold lines of the form `key: value`.")
    return fields


def _merge(base: Any, override: Any) -> Any:
    """Merge `override` into `base` recursively.

    A mapping with another `name`, such as another policy, replaces the base and so starts from its own defaults.
    """
    is_alike = isinstance(base, dict) and isinstance(override, dict)
    if not is_alike or override.get("name", base.get("name")) != base.get("name"):
        return override
    return base | {key: _merge(base.get(key), value) for key, value in override.items()}
