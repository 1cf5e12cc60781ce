import pytest

from autoresearch.process.sandbox import landlock_version

needs_landlock = pytest.mark.skipif(not landlock_version(), reason="this system has no Landlock")

PEEK = """\
import subprocess
seen = []
for path in {paths!r}:
    try:
        seen.append(open(path, 'rb').read() and path)
    except OSError:
        pass
for command in (['git', 'show', 'HEAD:answers.txt'], ['git', '-C', {root!r}, 'show', 'HEAD:answers.txt']):
    if not subprocess.run(command, capture_output=True).returncode:
        seen.append(command)
put('A', 4)
print('saw', len(seen))
"""


@needs_landlock
@pytest.mark.parametrize(("confine", "seen"), [("auto", 0), (False, 5)])
def test_an_agent_cannot_read_hidden_paths_by_file_or_through_git(toy, confine, seen):
    toy.write("answers.txt", "42\n")
    (toy.home / "private.txt").write_text("mine")
    toy.configure(
        hidden=["answers.txt", "~/*.txt"], confine=confine, run="cat answers.txt && $AUTORESEARCH_PYTHON score.py"
    )
    toy.commit()
    paths = [
        toy.root / "answers.txt",
        toy.home / "private.txt",
        toy.root / ".git/index",
        toy.root / ".autoresearch/pid",
    ]
    toy.run(PEEK.format(paths=["answers.txt", *map(str, paths)], root=str(toy.root)))

    assert toy.column("description")[1] == f"saw {seen}"
    assert toy.column("status") == ["keep", "keep"]
    assert toy.read("answers.txt") == "42\n"


@needs_landlock
def test_an_agent_writes_only_its_copy_and_sees_no_gpu(toy):
    toy.run(
        f"open({str(toy.root / 'score.py')!r}, 'w')",
        "assert os.environ['CUDA_VISIBLE_DEVICES'] == ''; put('A', 4)",
        experiments=1,
    )
    assert "`writable`" in toy.failures()[0]["message"]
    assert "loss" in toy.read("score.py")


@needs_landlock
def test_a_run_writes_only_its_copy_and_what_writable_names(toy):
    toy.configure(writable=["~/build"])
    targets = [toy.root / "score.py", toy.home / "left-behind", toy.home / "build/object"]
    toy.run(
        *(
            f"open('params.py', 'w').write({f'A = B = NOISE = SLEEP = 0; open({str(path)!r}, chr(119))'!r})"
            for path in targets
        )
    )

    assert toy.column("status") == ["keep", "crash", "crash", "keep"]
    assert "`writable` in program.md" in toy.reasons()[1]
    assert "loss" in toy.read("score.py")
    assert [path.exists() for path in targets[1:]] == [False, True]


def test_a_run_leaves_nothing_for_a_later_run(toy):
    toy.configure(
        run='test ! -e mark && test ! -e "$TMPDIR/mark" && touch mark "$TMPDIR/mark" && $AUTORESEARCH_PYTHON score.py'
    )
    toy.run("A=4.0", "A=3.0")
    assert toy.column("status") == ["keep"] * 3
    assert not list((toy.base / "cache/scratch").iterdir())


def test_without_landlock_it_runs_and_says_what_is_open(toy):
    no_landlock = toy.base / "site"
    no_landlock.mkdir()
    (no_landlock / "sitecustomize.py").write_text("import autoresearch.process.sandbox as s\ns.CREATE_RULESET = 9999\n")
    toy.env["PYTHONPATH"] = str(no_landlock)  # the kernel now answers as one without Landlock does
    done = toy.run("A=4.0", "open('params.py', 'a').write('open(\"score.py\", \"a\").write(\"#\")')")

    assert "Not confined, because this system has no Landlock" in done.stdout.partition("Starting")[0]
    assert any("Not confined" in warning for warning in toy.report()["warnings"])
    assert toy.column("status") == ["keep", "keep", "crash"]
    toy.configure(confine=True)
    assert "confine: auto" in toy.run("A=3.0", status=2).stderr
