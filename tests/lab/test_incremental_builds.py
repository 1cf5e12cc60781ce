"""An edit of one file compiles that file, and nothing stale or left by a candidate reaches a score."""

import re
import shutil

import pytest

pytestmark = pytest.mark.skipif(not all(map(shutil.which, ["make", "cc"])), reason="needs make and a C compiler")

MAKEFILE = "out: main.o a.o b.o\n\tcc -o $@ $^\n%.o: %.c\n\t@echo compiling $<\n\t@cc $(FLAGS) -c $<\n"  # no headers
CMAKE = "cmake_minimum_required(VERSION 3.10)\nproject(p C)\nadd_executable(out main.c a.c b.c)\n"


@pytest.fixture
def project(space):
    space.env["PATH"] += ":/usr/bin:/bin"
    space.write("main.c", '#include <stdio.h>\nint a(), b();\nint main() { printf("loss: %d\\n", a() + b()); }\n')
    space.write("a.c", "int a() { return 100; }\n")
    space.write("b.c", '#include "b.h"\nint b() { return B; }\n')
    space.write("b.h", "#define B 100\n")
    space.write("Makefile", MAKEFILE)
    space.write("program.md", "---\n---\nLess.\n")
    task = {"edit": ["*.c", "*.h"], "run": "./out", "metric": "loss", "direction": "minimize"}
    space.configure(**task, build="make", rigor="fast", overlap=False)
    return space


def change(*edits):
    return "; ".join(f"p = Path({file!r}); p.write_text(p.read_text().replace({a!r}, {b!r}))" for file, a, b in edits)


def compiled(space):
    logs = sorted(space.session_folder().glob("logs/*build*"))
    texts = [log.read_text() for log in logs if "baseline" not in log.name]
    return [sorted(re.findall(r"(?:compiling |Building C object \S+/)(\w+)\.c", text)) for text in texts]


STEPS = [
    change(("a.c", "100", "101")),  # a loss, whose object must not stay
    change(("b.h", "100", "98"), ("main.c", "int main", "int unused; int main")),
    change(("a.c", "100", "97")),
]


@pytest.mark.parametrize("overlap", [False, True])
def test_make_goes_on_from_the_best(project, overlap):
    project.configure(overlap=overlap)
    project.commit()
    project.run(*STEPS)
    assert [float(score) for score in project.column("score")] == [200, 201, 198, 195]
    assert overlap or compiled(project) == [["a"], ["b", "main"], ["a"]]


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
def test_cmake_does_too_although_it_stores_its_path(project):
    project.write("CMakeLists.txt", CMAKE)
    project.configure(build="cmake -S . -B any && cmake --build any", run="any/out")
    project.commit()
    project.run(*STEPS)
    assert [float(score) for score in project.column("score")] == [200, 201, 198, 195]
    assert compiled(project) == [["a"], ["b", "main"], ["a"]]


@pytest.mark.parametrize("build", ["mkdir once && make", "test -f out || make"])
def test_a_command_that_cannot_go_on_builds_anew(project, build):
    project.configure(build=build)
    project.commit()
    project.run(*STEPS)
    assert [float(score) for score in project.column("score")] == [200, 201, 198, 195]


def test_a_new_flag_builds_anew(project):
    project.write("b.h", "#ifndef B\n#define B 100\n#endif\n")
    project.configure(edit=["Makefile"])
    project.commit()
    project.run(change(("Makefile", "out:", "FLAGS = -DB=99\nout:")))
    assert float(project.column("score")[1]) == 199
