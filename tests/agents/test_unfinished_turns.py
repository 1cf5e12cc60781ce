"""Programs that finish and never exit, and programs that exit before they have finished."""

import json
import sys

import pytest
from forks import Fork
from spaces import install

from autoresearch.agents.backends import cli

STEP = {"cost": 0, "tokens": {"input": 9, "output": 9, "reasoning": 0, "cache": {"read": 0, "write": 0}}}
TOKENS = {"input_tokens": 9, "cached_input_tokens": 0, "output_tokens": 9}
GEMINI_ENDS = {"type": "result", "status": "success", "stats": {"input": 9, "cached": 0, **TOKENS, "total_tokens": 18}}
WHOLE = {
    "claude": [
        {"type": "result", "subtype": "success", "is_error": False, "stop_reason": "end_turn", "result": "done"}
    ],
    "codex": [
        {"type": "item.completed", "item": {"type": "agent_message", "text": "done"}},
        {"type": "turn.completed", "usage": TOKENS},
    ],
    "opencode": [
        {"type": "text", "part": {"text": "done"}},
        {"type": "step_finish", "part": STEP | {"reason": "stop"}},
    ],
    "gemini": [{"type": "message", "role": "assistant", "content": "done"}, GEMINI_ENDS],
}
CUT_SHORT = {
    "claude": [WHOLE["claude"][0] | {"stop_reason": "tool_use", "result": ""}],
    "codex": [
        WHOLE["codex"][0],
        {"type": "item.completed", "item": {"type": "file_change", "status": "completed"}},
        WHOLE["codex"][1],
    ],
    "opencode": [WHOLE["opencode"][0], {"type": "step_finish", "part": STEP | {"reason": "length"}}],
    "gemini": [WHOLE["gemini"][0], {"type": "tool_use"}, GEMINI_ENDS],
}
PROGRAM = """\
import json, os, sys, time
mark = os.path.join(sys.argv[1], "asked")
is_first = not os.path.exists(mark)
open(mark, "w").close()
text = open("params.py").read()
open("params.py", "w").write(text.replace("A = 5.0", "A = 1.0" if is_first else "A = 4.0"))
for event in json.loads({turns!r})[not is_first]:
    print(json.dumps(event), flush=True)
time.sleep(0 if is_first else 600)
"""


@pytest.mark.parametrize("agent", WHOLE)
def test_half_an_edit_is_dropped_and_a_whole_one_is_not_waited_for(toy, agent):
    script = toy.base / "program.py"
    script.write_text(PROGRAM.format(turns=json.dumps([CUT_SHORT[agent], WHOLE[agent]])))
    install(toy, agent, f"exec {sys.executable} -S {script} {toy.base}/marks")
    toy.configure(agent={"name": agent, "model": "a/b", "writable": str(toy.base / "marks")})

    def without_a_login():
        cli.LINGER_SECONDS = 0.1
        for kind in cli.CliAgent.__subclasses__():
            kind.check = lambda *_: None

    Fork(toy, "run", "--max-experiments", 1, prepare=without_a_login).finish()
    assert toy.column("score") == ["10.000000", "9.000000"]
    assert [failure["message"] for failure in toy.failures()] == [cli.CUT_SHORT.message]
    assert not toy.workers()
