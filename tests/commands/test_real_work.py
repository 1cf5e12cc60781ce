"""`init` proves that a run's copy is the project, and sets trackers up."""

import shutil
import sys
import sysconfig

import pytest

from autoresearch.commands.init import trackers
from autoresearch.record.untracked import is_built
from autoresearch.record.workspace import Workspace

PYTHON = "$AUTORESEARCH_PYTHON"
EXTENSION = """\
#include <Python.h>
static PyObject *cost(PyObject *module, PyObject *none) { return PyLong_FromLong(5); }
static PyMethodDef methods[] = {{"cost", cost, METH_NOARGS}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_fast", 0, 0, methods};
PyMODINIT_FUNC PyInit__fast(void) { return PyModule_Create(&module); }
"""


def init(space, edit, run, *more):
    return space.cli("init", "--edit", edit, "--run", run, "--metric", "cost", "--direction", "minimize", *more).stdout


@pytest.mark.skipif(not shutil.which("cc") or sys.platform != "linux", reason="needs a C compiler")
@pytest.mark.parametrize("edit", ["pkg", "pkg/__init__.py"])
def test_an_extension_is_built_or_linked_and_its_fallback_is_not_measured(space, edit):
    space.env["PATH"] += ":/usr/bin:/bin"
    space.write("pkg/__init__.py", "try:\n    from ._fast import cost\nexcept ImportError:\n    cost = lambda: 50\n")
    space.write("pkg/_fast.c", EXTENSION)
    space.write("bench.py", "import pkg\nprint('cost:', pkg.cost())\n")
    space.write(".gitignore", "*.so\n__pycache__\n")
    space.commit()
    space.call("cc", "-shared", "-fPIC", "-I", sysconfig.get_path("include"), "pkg/_fast.c", "-o", "pkg/_fast.so")
    told = init(space, edit, f"{PYTHON} bench.py")
    assert "cost is 5.0" in told
    if edit == "pkg":
        assert told.index("this build is tried") < told.index("scores as your checkout does")
        space.run("Path('pkg/_fast.c').write_text('not C')")
        assert "refused by the build gate" in space.reasons()[1]


def test_data_whose_absence_skips_tests_is_linked(space):
    space.write("model.py", "print('cost: 5')\n")
    test = "import os, unittest\nclass T(unittest.TestCase):\n    def test_one(self): pass\n"
    space.write(
        "test_it.py", test + "    @unittest.skipUnless(os.path.exists('cases'), '')\n    def test(self): pass\n"
    )
    space.write(".gitignore", "cases\n__pycache__\n")
    space.write("cases/one", "1")
    space.commit()
    told = init(space, "model.py", f"{PYTHON} model.py", "--check", f"{PYTHON} -m unittest")
    assert "a copy skips 1 test, and your checkout 0" in " ".join(told.split())
    assert "link: [cases]" in space.read("program.md")


def test_each_of_many_editable_files_is_broken_alone(space):
    for name in "abcdef":
        space.write(f"pkg/{name}.py", "X = 1\n")
    space.write("bench.py", "from pkg import a, b, c, d, e\nprint('cost:', a.X)\n")
    assert "with rubbish in pkg/f.py alone" in init(space, "pkg", f"{PYTHON} -S bench.py")


@pytest.mark.skipif(not (shutil.which("cmake") and shutil.which("make")), reason="needs CMake and make")
def test_a_cmake_folder_of_any_name_is_built_anew(space):
    space.env["PATH"] += ":/usr/bin:/bin"
    space.write("native/CMakeLists.txt", "cmake_minimum_required(VERSION 3.10)\nproject(a NONE)\nconfigure_file(c c)\n")
    space.write("native/c", "cost: 5\n")
    space.commit()
    space.call("cmake", "-S", "native", "-B", "made/fast")
    init(space, "native/c", "cat made/fast/c")
    assert "build: cmake -S native -B made/fast" in space.read("program.md")
    assert "link" not in space.read("program.md").split("---")[1]
    assert space.git("diff", "--cached", "--name-only") == ""


def test_a_package_of_a_workspace_finds_hoisted_packages_and_its_siblings_builds(space):
    space.write(".gitignore", "node_modules\ndist\n")
    space.write("node_modules/dep/index.js", "cost:")
    for name in "ab":
        space.write(f"packages/{name}/package.json", "{}")
        (space.root / "node_modules" / name).symlink_to(f"../packages/{name}")
    space.write("packages/b/dist/index.js", " ")
    space.write("packages/a/lib.js", "5\n")
    space.commit()
    space.root /= "packages/a"
    assert "cost is 5" in init(
        space, "lib.js", "cat ../../node_modules/dep/index.js ../../node_modules/b/dist/* ../../node_modules/a/lib.js"
    )


def test_trackers_records_survive_under_the_runs_name(space):
    script = """\
import os, pathlib
if False:
    import wandb
    SummaryWriter()
X = 5
pathlib.Path(os.environ["WANDB_DIR"], "wandb", os.environ["WANDB_NAME"]).write_text(os.environ["WANDB_MODE"])
os.makedirs("logs/one")
pathlib.Path("logs/one/events.out.tfevents.1").touch()
print("cost:", X)
"""
    space.write("train.py", script)
    assert "kept offline" in init(space, "train.py", f"{PYTHON} -S train.py")
    space.run("put('X', 4, 'train.py')", flags=["--tag", "night"])
    assert space.read("wandb/night-1-seed1") == "offline"
    assert (space.root / "tensorboard/night-0-seed2/logs/one/events.out.tfevents.1").exists()
    assert "wandb" not in space.git("status", "--porcelain")


def test_an_editable_file_past_the_limit_is_refused_at_once(toy):
    toy.write("params.py", toy.read("params.py") + "#" * 5 * 2**20)
    assert "may have 5 MB" in toy.run("A=4.0", status=2).stderr


@pytest.mark.parametrize("code", ["import os, mlflow", "from mlflow import log_metric", "    import mlflow.pytorch"])
def test_a_tracker_is_noticed_however_it_is_imported(code):
    assert trackers.used_in([code, "import os  # no, wandb"]) == ["MLflow"]


@pytest.mark.parametrize(("made", "source"), [("a.c", "a.pyx"), ("a.js", "a.ts"), ("a_pb2.py", "a.proto")])
def test_generated_code_counts_as_built(tmp_path, made, source):
    (tmp_path / made).write_text("code")
    assert not is_built(Workspace(tmp_path), made)
    (tmp_path / source).write_text("its source")
    assert is_built(Workspace(tmp_path), made)
