"""Repositories as people have them, forks of upstream among them."""

import shutil
import sys
from pathlib import Path

import pytest

TRAIN = "LR = 3.0\nprint('---')\nprint(f'val_bpb:          {LR / 2:.6f}')\nprint('peak_vram_mb:     2048.0')\n"
PROSE = "# autoresearch\n\nLOOP FOREVER.\n"
LOG = "commit\tval_bpb\tmemory_gb\tstatus\tdescription\nabcdef0\t1.700000\t2.0\tkeep\tbaseline\n"


def install(space, *names):
    for name in names:
        if not (found := shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name)):
            pytest.skip(f"{name} is not installed")
        (space.base / "tools" / name).symlink_to(found)


@pytest.fixture
def fork(space):
    for name, text in {"train.py": TRAIN, "prepare.py": "", "program.md": PROSE, ".gitignore": "results.tsv\n"}.items():
        space.write(name, text)
    space.commit()
    return space


def test_a_fresh_clone_of_upstream_runs_through_uv_and_continues_its_log(fork):
    install(fork, "uv")
    fork.env |= {"UV_PYTHON": sys.executable, "UV_OFFLINE": "1"}
    fork.write("pyproject.toml", '[project]\nname = "fork"\nversion = "1"\nrequires-python = ">=3.11"\n')
    fork.write("train.py", f"import os\nassert os.environ['UV_NO_SYNC'] and os.environ['UV']\n{TRAIN}")
    fork.commit()
    fork.write("results.tsv", LOG)
    fork.run("put('LR', 2.0, 'train.py')")
    assert fork.read("results.tsv").startswith(LOG)
    assert fork.column("score") == ["1.700000", "1.500000", "1.000000"]
    assert fork.read("program.md") == PROSE


def test_a_fork_with_its_own_metric_is_pointed_to_init_which_keeps_its_text(fork):
    fork.write("train.py", "# val_bpb is gone\n" + TRAIN.replace("val_bpb", "sharpe"))
    assert "a metric of its own. `autoresearch init`" in fork.run("pass", status=2).stderr
    fork.cli("init", "--metric", "sharpe", "--direction", "maximize")
    assert fork.read("program.md").endswith(f"---\n{PROSE}")
    fork.configure(rigor="fast")
    fork.run("put('LR', 3.2, 'train.py')")
    assert fork.column("score") == ["1.500000", "1.600000"]


def test_a_subfolder_uses_the_venv_above_it_and_the_copy_of_an_editable_install(space):
    space.write("libs/core/lib/core.py", "A = 5.0\n")
    space.write("libs/program.md", "---\n---\n")
    space.write("libs/bench.py", "import json, core\nprint(json.dumps({'runs': [{'loss': core.A}]}, indent=2))\n")
    space.write(".gitignore", ".venv/\n")
    space.commit()
    space.call(sys.executable, "-m", "venv", "--without-pip", ".venv")
    (next(space.root.glob(".venv/lib/*/site-packages")) / "core.pth").write_text(f"{space.root}/libs/core/lib\n")
    space.root /= "libs"
    space.configure(edit="core/**/*.py", run="python bench.py", metric="runs.0.loss", direction="min", rigor="fast")
    space.run("put('A', 4.5, 'core/lib/core.py')")
    assert space.column("score") == ["5.000000", "4.500000"]


def test_an_editable_file_deep_in_a_package(toy):
    toy.write("src/a_package/params.py", toy.read("params.py"))
    toy.edit("score.py", "import params", "from a_package import params")
    toy.configure(edit="src/a_package/params.py")
    toy.commit()
    toy.run("put('A', 6.0, 'src/a_package/params.py')")
    assert toy.column("score") == ["10.000000", "11.000000"]


def test_a_compiled_language_shares_its_build_cache_and_never_scores_a_stale_build(space):
    install(space, "make", "cc", "as", "ld")
    space.write("value.c", "int value =\n5;\n")
    space.write("main.c", '#include <stdio.h>\nextern int value;\nint main() { printf("loss: %d\\n", value); }\n')
    space.write(
        "Makefile",
        "$(OUT)/app: $(OUT)/main.o $(OUT)/value.o\n\tcc $^ -o $@\n$(OUT)/%.o: %.c\n\tcc -c $< -o $@\n",
    )
    space.write("program.md", "---\n---\n")
    space.configure(edit="value.c", run="make && $OUT/app", metric="loss", direction="min", rigor="fast")
    space.configure(env={"OUT": "~/build"}, writable=["~/build"])
    space.commit()
    space.run(*(f"Path('value.c').write_text('int value = {value};')" for value in (7, 4)))
    assert space.column("score") == ["5.000000", "7.000000", "4.000000"]
    assert space.report()["checked"]["gain"] == 1
    assert (space.home / "build/main.o").exists()


def test_a_submodule_cannot_be_edited_and_an_empty_one_is_named(toy):
    (toy.root / "vendor").mkdir()
    toy.git("update-index", "--add", "--cacheinfo", f"160000,{toy.git('rev-parse', 'HEAD')},vendor")
    toy.configure(run="cat vendor/x")
    assert "git submodule update --init" in toy.run("A=4.0", status=2).stderr
    toy.configure(edit=["params.py", "vendor/x"])
    assert "vendor/x is in the submodule vendor" in toy.run("A=4.0", status=2).stderr


def test_a_forks_log_goes_on_in_its_own_columns(fork):
    log = "commit\tval_bpb\tpeak_vram_mb\tmfu\tstatus\tdescription\nabcdef0\t1.7\t9\t40\tkeep\tbaseline\n"
    fork.write("results.tsv", log)
    fork.run("put('LR', 4.0, 'train.py'); print('higher')")
    assert fork.read("results.tsv").startswith(log)
    assert fork.read("results.tsv").splitlines()[-1].split("\t")[1:] == ["2.000000", "2048", "", "discard", "higher"]
    assert fork.report()["best"] == 1.5
