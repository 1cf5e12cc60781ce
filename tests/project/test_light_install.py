"""light/pyproject.toml is the same package with fewer dependencies, and what needs the others says so."""

import re
import tomllib

import pytest
from spaces import PROJECT

from autoresearch.process.optional_packages import PARTS

LEFT_OUT = {module: package for packages in PARTS.values() for module, package in packages.items()}


def test_it_differs_only_by_the_parts_that_it_names():
    full, light = (tomllib.loads((PROJECT / path).read_text()) for path in ("pyproject.toml", "light/pyproject.toml"))
    kept = [line for line in full["project"]["dependencies"] if re.match(r"[\w-]+", line)[0] not in LEFT_OUT.values()]
    assert light["project"].pop("dependencies") == kept
    assert light["project"].pop("optional-dependencies")["ray"] == full["project"]["optional-dependencies"]["ray"]
    assert light["project"].items() <= full["project"].items()
    ours, theirs = (each["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"] for each in (light, full))
    assert ours == {"../autoresearch": "autoresearch"} | {f"../{path}": place for path, place in theirs.items()}


@pytest.fixture
def light(space):
    (space.base / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({list(LEFT_OUT)}))\n")
    space.env["PYTHONPATH"] = str(space.base)
    return space


def test_a_night_needs_none_of_them(light, toy):
    toy.cli("run", "--agent", "tuner", "--max-experiments", 2)
    toy.cli("report", "--html", "report.html")
    assert "-m pip install matplotlib" in toy.cli("report", "--plot", "plot.png", status=2).stderr


def test_a_write_up_does_without_its_plot(light, toy):
    toy.configure(system={"roles": {"writer": True}})
    toy.run("print('It went well.') if role else put('A', 4.0)")
    text = (toy.session_folder() / "write-up.md").read_text()
    assert ("It went well" in text, "progress.png" in text) == (True, False)


def test_a_missing_part_says_how_to_get_it(light, corpus):
    assert "install torch tiktoken pyarrow" in light.cli("init", status=2).stderr
    assert "install scikit-learn" in light.cli("init", "--example", "tabular", status=2).stderr
    done = light.with_tiny_gpt(corpus).cli("run", "--agent", "tuner", status=2)
    assert "install torch tiktoken pyarrow" in done.stderr
    assert "Traceback" not in done.text
