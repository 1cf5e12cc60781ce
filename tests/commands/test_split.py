"""`split`: a night's keeps, taken apart."""

import json
import shlex

from designs import PYTHON

HOSTILE = "--lower <b>A</b> $(touch x) @all"


def parts(space):
    return {
        tuple(part["experiments"]): part
        for part in json.loads(space.cli("split", "--json", "--pairs", 2).stdout)["parts"]
    }


def test_keeps_are_grouped_by_their_lines_and_by_what_they_need_and_measured_alone(toy):
    toy.write("params.py", toy.read("params.py") + "C = 0\nD = 0\nE = 0\nF = 0\n")
    toy.edit("score.py", "params.B + luck", "params.B + params.C + params.D + (params.E if params.B < 5 else 0) + luck")
    toy.configure(check=f"{PYTHON} -S -c 'import params'")
    toy.commit()
    base = toy.git("rev-parse", "HEAD")
    first = f"put('A', 4.0); print({HOSTILE!r})"
    toy.run(first, "B=4.0", "A=2.0", "C=-1; HALF = 0.5", "D=-HALF", "E=-1", "A=9.0")
    before = (toy.git("rev-parse", "HEAD"), toy.git("status", "--porcelain"), toy.events())

    found = parts(toy)
    assert {key: (part["gain"]["gain"], part["earned"]) for key, part in found.items()} == {
        (1, 3): (3, True),
        (2,): (1, True),
        (4, 5): (1.5, True),
        (6,): (0, False),
    }
    for steps, part in found.items():
        assert toy.git("rev-parse", f"{part['branch']}~{len(steps)}") == base
    assert "A = 4.0" in toy.git("show", f"{found[1, 3]['branch']}^:params.py")
    changed = [line for line in toy.git("diff", "-U0", base, found[1, 3]["branch"]).splitlines() if line[0] == "+"]
    assert changed[1:] == ["+A = 2.0"]
    text = toy.read(found[1, 3]["description_file"])
    assert "better by 3 in every pair of runs, or 30.0%" in text
    assert "took loss to 9: 1.00 better" in text
    assert "CPU core" in text
    assert "&lt;b&gt;A" in text
    assert "`@all`" in text
    assert (toy.git("rev-parse", "HEAD"), toy.git("status", "--porcelain"), toy.events()) == before


def test_what_was_taken_back_is_left_out_and_no_branch_is_moved(toy):
    toy.run(f"put('A', 4.0); print({HOSTILE!r})", "B=4.0")
    toy.cli("undo", 2)
    (part,) = parts(toy).values()
    assert part["experiments"] == [1]
    toy.git("branch", "-f", part["branch"], "main")
    printed = toy.cli("split", "--pairs", 2).stdout
    (request,) = [shlex.split(line) for line in printed.splitlines() if line.strip().startswith("gh ")]
    assert request[4:6] == [f"{part['branch']}-2", f"--title={HOSTILE}"]
    assert toy.git("rev-parse", part["branch"]) == toy.git("rev-parse", "main")


def test_a_score_that_never_varies_is_measured_once_and_no_number_reads_as_an_issue(toy):
    toy.edit("score.py", "time.sleep", f"open({str(toy.base / 'runs' / 'count')!r}, 'a').write('.')\ntime.sleep")
    toy.configure(rigor="balanced", writable=[str(toy.base / "runs")])
    toy.commit()
    toy.run("put('A', 4.0); print('go on from #5')")
    (toy.base / "runs" / "count").unlink()
    (part,) = json.loads(toy.cli("split", "--json").stdout)["parts"]
    assert (toy.base / "runs" / "count").read_text() == ".."
    texts = [part["title"], toy.read(part["description_file"]), toy.git("log", "-1", "--format=%B", part["branch"])]
    assert all("from experiment 5" in text and "#5" not in text for text in texts)


def test_with_no_keep_it_says_so(toy):
    assert "nothing to split" in toy.cli("split", status=2).stderr
