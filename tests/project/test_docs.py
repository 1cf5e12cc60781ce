"""The manual says what the code does."""

import random
import re
import runpy
import shlex

import pytest
import typer.main
from spaces import PROJECT

from autoresearch.cli import app
from autoresearch.history.events import Began, Event
from autoresearch.history.fold import History
from autoresearch.program.program import load
from autoresearch.program.settings import Settings
from autoresearch.search.planner import Planner

PAGES = [PROJECT / "README.md", *PROJECT.glob("docs/*.md"), *PROJECT.glob("skills/*/*.md")]
TASK = "edit: a.py\nrun: a\nmetric: m\ndirection: min\n"


def page(name):
    return (PROJECT / "docs" / name).read_text()


def test_the_reference_is_current():
    assert page("reference.md") == "\n".join(runpy.run_path(PROJECT / "scripts/reference.py")["lines"]()) + "\n"


def test_every_key_and_event_is_documented():
    assert all(f"`{field.alias or name}`" in page("program.md") for name, field in Settings.model_fields.items())
    assert all(f"`{event.model_fields['type'].default}`" in page("formats.md") for event in Event.__args__)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere_and_commands_have_these_flags(path):
    text, commands = path.read_text(), typer.main.get_command(app).commands
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        other = path.parent / target if target else path
        assert other.exists(), target
        headings = re.findall(r"(?m)^#+ (.*)", other.read_text()) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], anchor
    for line in re.findall(r"(?m)(?:^|`|&& )autoresearch ([a-z][^`&\n]*)", text):
        name, *words = shlex.split(line, comments=True)
        known = {flag for parameter in commands[name].params for flag in parameter.opts + parameter.secondary_opts}
        assert {word for word in words if word.startswith("--")} <= known | {"--help"}, line


@pytest.mark.parametrize("name", ["strategies.md", "systems.md"])
def test_the_examples_of_keys_load(tmp_path, name):
    blocks = re.findall(r"(?s)```yaml\n(.*?)```", page(name))
    (tmp_path / "mine.yaml").write_text(blocks.pop() if name == "systems.md" else "")
    examples = [example for block in blocks for example in re.split(r"(?m)^(?=\w)", block) if example]
    assert len(examples) > 3
    for example in examples:
        (tmp_path / "program.md").write_text(f"---\n{TASK}{example}---\n")
        assert example.partition(":")[0] in load(tmp_path / "program.md").settings.model_fields_set


def test_the_example_of_a_policy_works(tmp_path, monkeypatch):
    (tmp_path / "walk.py").write_text(re.search(r"(?s)```python\n(.*?)```", page("systems.md"))[1])
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "program.md").write_text(f"---\n{TASK}system: {{policy: {{name: 'walk:Walk', back: 2}}}}\n---\n")
    settings = load(tmp_path / "program.md").settings
    history = History(Began(tag="t", task=settings.task, commit=""))
    assert (settings.system.policy.name, settings.system.policy.back) == ("walk", 2)
    assert Planner(history, settings.system).assign(True, [], random.Random(0)).policy == "walk"
