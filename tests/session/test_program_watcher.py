"""A saved program.md is checked against the best code, not against the code that the session began with."""

from forks import hold, start


def test_a_scope_may_name_a_constant_that_a_keep_added(toy):
    bonus = "Path('params.py').write_text('BONUS = 1.0\\nA = 5.0\\nB = 5.0 - BONUS\\nNOISE = 0\\nSLEEP = 0\\n')"
    with hold(toy, 4.0) as held:
        runner = start(toy, bonus, "A=4.0", "A=3.0", "BONUS=2.0")
        held()
        toy.configure(strategy={"scope": {"constants": ["BONUS"]}})
    assert "stays in use" not in runner.finish()
    assert toy.column("status") == ["keep", "keep", "keep", "discard", "keep"]
    assert "only BONUS may change" in toy.reasons()[3]
