"""What the guards have to leave working."""

import shutil
import sys
import tempfile
from pathlib import Path

from machines import needs_landlock
from spaces import metrics
from train_edits import START, SUBMIT, before, edited, when_scored


def edit(gpt, *edits):
    gpt.write("train.py", edited(gpt.read("train.py"), edits))


def test_a_model_that_was_not_rehearsed_compiles_only_after_its_first_answer(gpt):
    backend = [
        "calls = []",
        "def backend(graph, inputs):",
        "    print('compiled_in_call:', len(calls))",
        "    return graph",
        "halve = torch.compile(lambda x: x / 2, backend=backend)",
    ]
    edit(gpt, before(START, *backend), *when_scored("calls.append(0)", "logits = 2 * halve(logits)"))
    gpt.prepare()
    assert metrics(gpt.prepare("run"))["compiled_in_call"] == 2


def test_a_batch_while_scored_is_an_error_that_says_why(gpt):
    edit(gpt, *when_scored("task.batch(1)"))
    assert "There are no batches after task.submit()" in gpt.prepare("check", status=1).stdout


def test_the_check_allows_a_step_larger_than_its_budget(gpt):
    gpt.edit("train.py", "BATCH_SCALE = 1.0", "BATCH_SCALE = 16.0")
    assert "The check passed" in gpt.prepare("check").stdout


def test_kernels_compiled_in_the_set_up_last_though_others_are_compiled_beside_them_later(gpt):
    early = [
        "import os, pathlib",
        "folder = pathlib.Path(os.environ['TRITON_CACHE_DIR'], 32 * 'k')",
        "os.path.exists(folder)",
        "print('found:', *sorted(path.name for path in folder.glob('*')), '.')",
        "folder.mkdir(parents=True, exist_ok=True)",
        "(folder / 'early').exists() or (folder / 'early').write_text('code')",
    ]
    edit(gpt, before(START, *early), before(SUBMIT, "(folder / 'late').write_text('code')"))
    assert "found: ." in gpt.prepare("check").stdout
    for _ in range(2):
        assert "found: early ." in gpt.prepare("check").stdout


@needs_landlock
def test_multiprocessing_works_and_the_corpus_may_lie_in_shared_memory(gpt, corpus):
    pool = [
        "import multiprocessing",
        "with multiprocessing.Pool(1) as pool:",
        "    print('got:', pool.apply(abs, [-3]))",
    ]
    edit(gpt, before(START, *pool))
    assert metrics(gpt.prepare("check"))["got"] == 3

    gpt.git("checkout", "train.py")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        gpt.env["AUTORESEARCH_CORPUS"] = str(shutil.copytree(corpus, Path(folder, "corpus")))
        gpt.configure(rigor="fast", check=None)
        gpt.run("A=1", experiments=0)
    assert gpt.column("status") == ["keep"]


@needs_landlock
def test_without_namespaces_the_user_is_told_and_the_night_goes_on(gpt):
    """Under Landlock nothing can be mounted, as in Docker."""
    confined = (
        "import os, sys, pathlib; from autoresearch.process.sandbox import Sandbox\n"
        "Sandbox([pathlib.Path('/')]).enter(); os.execv(sys.executable, [sys.executable, *sys.argv[1:]])"
    )
    gpt.configure(rigor="fast", check=None)
    run = ["-m", "autoresearch", "run", "--agent", "tuner", "--max-experiments", "0"]
    done = gpt.call(sys.executable, "-c", confined, *run)
    assert "train.py can leave weights in shared memory" in " ".join(done.text.split())
    assert gpt.column("status") == ["keep"]
