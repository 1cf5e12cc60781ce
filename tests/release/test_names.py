"""Everything that a release offered by name is still there. Additions pass.

Each release wrote its own names-N.json, through surface.py. The Python names below are read from their source.
"""

import dataclasses
import importlib
import inspect
import json
import sys
from pathlib import Path

import pytest
from release.surface import surface
from spaces import PROJECT

from autoresearch.harness import channel, commands
from autoresearch.harness.profile import Profile
from autoresearch.history.values import Assignment
from autoresearch.program import systems
from autoresearch.search import policies
from autoresearch.search.system import System


@pytest.mark.parametrize("release", ["0.1", "0.2", "0.3"])
def test_commands_flags_keys_variables_and_fields(release):
    released = json.loads(Path(__file__).with_name(f"names-{release}.json").read_text())
    offered = surface()
    lost = [
        f"{place}: {name}"
        for place, names in released.items()
        for name in names.split(", ")
        if name not in offered.get(place, [])
    ]
    assert lost == []


def test_what_a_copied_prepare_py_imports():
    """tests/training/test_released_workspace.py has what needs torch: `Task`, and a saved model's load.py."""
    assert channel.SOCKET_VARIABLE == "AUTORESEARCH_REFEREE_FD"
    inspect.signature(commands.main).bind("script", "profiles", "trial")
    sizes = [
        "seconds",
        "context",
        "vocab_size",
        "val_tokens",
        "eval_rows",
        "depth",
        "width",
        "head_size",
        "batch_tokens",
    ]
    profile = Profile(device="cpu", corpus="embedded", **dict.fromkeys(sizes, 1))
    assert dataclasses.replace(profile, tokens=2).tokens == 2


def test_the_entry_points(space):
    assert callable(importlib.import_module("autoresearch.cli").main)
    assert "report" in space.call(sys.executable, "-m", "autoresearch", "--help").stdout


POLICY = """\
from autoresearch.history.values import Assignment
from autoresearch.search.policies import Policy

class Dropped(Policy):
    def assign(self, situation):
        return Assignment(parent=situation.root.number)
"""


def test_what_a_policy_of_your_own_uses(tmp_path, monkeypatch):
    fields = {field.name for field in dataclasses.fields(policies.Situation)}
    assert fields >= {"history", "phase", "root", "tried", "under_way", "can_repair", "chance"}
    assert callable(policies.Policy.assign)
    assert Assignment(parent=1).parent == 1

    (tmp_path / "dropped.py").write_text(POLICY)
    monkeypatch.setattr(policies, "__path__", [*policies.__path__, str(tmp_path)])
    assert "dropped" in policies.policies()


def test_a_preset_is_any_file_in_its_folder(tmp_path, monkeypatch):
    assert systems.PRESETS == PROJECT / "autoresearch/program/presets"
    monkeypatch.setattr(systems, "PRESETS", tmp_path)
    (tmp_path / "dropped.yaml").write_text("about: Mine.\nconversation: 3\n")
    assert systems.preset_names() == ["dropped"]
    assert System.model_validate(systems.read_system("dropped", None)).conversation == 3


def test_the_agents_of_turns_that_need_no_model(toy):
    """tests/session/test_workers.py checks `the runner`, which needs two workers."""
    toy.edit("params.py", "B = 5.0", "B = 6.0")
    toy.cli("try")
    assert [event["agent"] for event in toy.events("turn_began")] == ["you"]


VARIABLES = """
    program task files memory assignment parent phase noise baseline_scores best best_score net_changes earlier recent
    last undone running waiting wasted_turn sees_code others notes archive idea
    reminders detailed logs policies feedback tools tool_style notebook is_follow_up
"""
ROLE_VARIABLES = "name role stages policy"
FILTERS = "score amount line measurements fenced"
BLOCKS = "rules program memory files notebook history assignment"
# Stored fields, such as those of `task` and `best.verdict`, are in names-N.json.
ATTRIBUTES = {
    "best": """
        number commit parent proposal runs refusal verdict branch_commit left_alone height holds_undone has_children
        gain is_kept assignment wish description was_carried
    """,
    "best.proposal": "category is_undo",
    "best.runs[-1]": "request figures",
    "assignment": "start terms",
    "phase": "name brief share scope policy operator",
}


def checks(variables, attributes):
    """A template that names whatever it cannot reach."""
    names = variables.split()
    for owner, listed in attributes.items():
        names += [f"{owner}.{name}" for name in listed.split()]
    lines = [f"{{% if {name} is not defined %}}LOST {name}{{% endif %}}" for name in names]
    lines += [f"{{% if '{name}' is not filter %}}LOST {name}{{% endif %}}" for name in FILTERS.split()]
    return "{% if best.number %}CHECKED " + "".join(lines) + "{% endif %}"


def test_what_a_template_of_your_own_uses(toy):
    filtered = "{{ 1.5 | score }} {{ 1.5 | amount }} {{ 'x' | fenced }} {{ best | line(false) }}"
    filtered += " {{ best.runs[-1] | measurements }}"
    blocks = [f"{{% block {name} %}}BLOCK {name} {{{{ super() }}}}{{% endblock %}}" for name in BLOCKS.split()]
    toy.write("blocks.j2", '{% extends "turn.md.j2" %}' + "".join(blocks))
    toy.write("names.j2", checks(VARIABLES, ATTRIBUTES) + filtered)
    role_attributes = {"role": "prompt when every tools reads keeps gives"}
    role = {"when": "turn", "prompt": checks(f"{VARIABLES} {ROLE_VARIABLES}", role_attributes)}
    command = toy.agent("print('a note') if role else put('A', 5 - turn / 10)")[1]

    system = {"phases": [{"name": "only"}], "roles": {"adviser": role}}
    toy.configure(agent={"command": command, "prompt": "names.j2"}, system=system)
    toy.cli("run", "--max-experiments", 2)
    for turn in (3, 4):
        assert "CHECKED" in toy.prompt(turn)
        assert "LOST" not in toy.prompt(turn)

    toy.configure(agent={"command": toy.agent("A=9.0")[1], "prompt": "blocks.j2"}, system=None)
    toy.cli("run", "--max-experiments", 1)
    assert [name for name in BLOCKS.split() if f"BLOCK {name}" not in toy.prompt(1)] == []


def test_the_variables_that_commands_get(toy):
    toy.configure(run="env; $AUTORESEARCH_PYTHON -S score.py", artifacts="out.txt")
    toy.configure(system={"roles": {"adviser": {"when": "start", "prompt": "Advise."}}})
    toy.run("print(role, turn); role or put('A', 6.0)")
    log = (toy.session_folder() / "logs/0001-seed-1.log").read_text()
    for name in ("PYTHON", "SEED", "CACHE", "TO_BEAT"):
        assert f"AUTORESEARCH_{name}=" in log
    assert [event["note"] for event in toy.events("turn_ended") if "note" in event] == ["adviser 1"]
