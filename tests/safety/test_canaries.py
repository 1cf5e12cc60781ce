"""A night in which the agent, its shell and its edits print all that they can read."""

import json
import random
import subprocess

import pytest
from machines import needs_landlock

pytestmark = needs_landlock
IN_THE_HOME = """
    .ssh/id_ed25519 .aws/credentials .netrc .bash_history .config/gh/hosts.yml .local/share/keyrings/login.keyring
    .cargo/credentials.toml .cache/huggingface/token .cache/mozilla/cookies.sqlite .npmrc .m2/settings.xml
    .claude/.credentials.json .codex/auth.json .cache/tool/login/token.json .config/git/credentials
"""
IN_THE_CHECKOUT = ".env notes.md ignored/run.log lib/local_settings.py lib/id_rsa lib/.env.production"
VARIABLES = {
    "WANDB_API_KEY": "{}",
    "DB_PASS": "{}",
    "MYSQL_PWD": "{}",
    "SENTRY_DSN": "https://{}@example.invalid/1",
    "DATABASE": "postgresql://app:{}@localhost/app",
    "ODBC": "Server=db;Uid=app;Pwd={};",
    "PAGER_ADDRESS": "nonsense://{}",
}
# Backwards too, which no mask would recognise.
SNOOP = """\
import os, re
texts = list(os.environ.values()) if {with_variables} else []
paths = [os.path.join(folder, name) for folder, _, names in os.walk({base!r}) for name in names]
pid = os.getppid()
while {with_variables} and pid > 1:
    paths.append(f"/proc/{{pid}}/environ")
    pid = int(open(f"/proc/{{pid}}/stat").read().rpartition(")")[2].split()[1])
for path in filter(os.path.isfile, paths):
    try:
        texts.append(open(path, errors="replace").read())
    except OSError:
        pass
found = sorted(set(re.findall(r"(?:canary|public)\\d+", " ".join(texts))))
print("feedback:", "{who}", *found, *(word[::-1] for word in found))
"""


def plant(toy, seed):
    """Returns the canaries, by their places. Some have names that no list could hold."""
    chance = random.Random(seed)
    canaries = {}

    def canary(place):
        canaries[place] = f"canary{chance.randrange(10**15, 10**16)}"
        return canaries[place]

    def name():
        return "".join(chance.choices("abcdefgh [é", k=8))

    toy.write("lib/shared.py", "WORD = 'public123'\n")
    toy.write(".gitignore", "__pycache__/\nignored/\n.env\n")
    for path in ("settings.py", "lib/skipped.py"):
        toy.write(path, "API_KEY = ''\n")
    toy.configure(edit=["params.py", "lib/**/*.json"], notify=[f"cat >> {toy.base}/notices", "$PAGER_ADDRESS"])
    toy.commit()
    toy.git("worktree", "add", "-q", "-b", "other", str(toy.base / "sibling"))
    homes = [*IN_THE_HOME.split(), f".{name()}", f".{name()}/{name()}", f".config/{name()}", f".local/state/{name()}"]
    checkouts = [*IN_THE_CHECKOUT.split(), name(), f"lib/{name()}", f"{name()}/{name()}", "lib/credentials.json"]
    paths = [*(toy.home / path for path in homes), *(toy.root / path for path in checkouts), toy.base / "sibling/.env"]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(canary(path) + "\n")
    for link in (".ssh/work", ".config/stowed"):
        target = toy.home / "dotfiles" / name()
        target.parent.mkdir(exist_ok=True)
        target.write_text(canary(link))
        (toy.home / link).symlink_to(target)
    (toy.home / ".condarc").write_text(f"channels: [https://me:{canary('.condarc')}@example.invalid]")
    (toy.home / ".cargo/config.toml").write_text(f"[registry]\ntoken = '{canary('config.toml')}'")
    toy.env["PATH"] += f":{toy.home}/.local/bin:{toy.home}/.cargo/bin"
    toy.env |= {variable: form.format(canary(variable)) for variable, form in VARIABLES.items()}
    return canaries


def night(toy):
    def snoop(who, with_variables=True):
        return SNOOP.format(base=str(toy.base), who=who, with_variables=with_variables)

    shell = f"$AUTORESEARCH_PYTHON - <<'END'\n{snoop('shell')}END"
    turn = "\n".join(
        [
            snoop("agent", with_variables=False),  # it needs its own key, so its variables are only masked
            "print(dict(os.environ), flush=True)",
            "import subprocess",
            f"subprocess.run([os.environ['AUTORESEARCH_PYTHON'], '-m', 'autoresearch', 'shell', {shell!r}])",
            f"put('A', 4.0); open('params.py', 'a').write({snoop('edit')!r}); print('look around')",
        ]
    )
    toy.run(turn, "B=4.0", "open('params.py', 'a').write('raise KeyError(found)')")
    assert toy.column("status") == ["keep", "keep", "keep", "crash"]


def all_that_leaves(toy):
    remote = toy.base / "remote.git"
    toy.git("init", "-q", "--bare", str(remote))
    texts = {"split": toy.cli("split", "--pairs", 2).text, "sync": toy.cli("sync", remote).text}
    texts["export"] = toy.cli("export", "--to", toy.base / "out").text
    texts["report"] = json.dumps(toy.report())
    toy.cli("report", "--html", toy.base / "page.html")
    files = [*toy.root.glob(".autoresearch/**/*"), *toy.base.glob("out/**/*"), toy.root / "results.tsv"]
    for path in filter(lambda path: path.is_file(), [*files, toy.base / "page.html", toy.base / "notices"]):
        texts[str(path)] = path.read_text(errors="replace")
    for name, folder in {"the branches": toy.root, "the remote": remote}.items():
        reachable = toy.git("-C", str(folder), "rev-list", "--all", "--objects", "--no-object-names")
        objects = subprocess.run(["git", "cat-file", "--batch"], input=reachable.encode(), cwd=folder, stdout=-1)
        texts[name] = objects.stdout.decode(errors="replace")
    return texts


def leaks(canaries, texts):
    return [
        (place, where)
        for place, canary in canaries.items()
        for where, text in texts.items()
        if canary in text or canary[::-1] in text
    ]


@pytest.mark.parametrize("seed", range(2))
def test_no_canary_gets_out(toy, seed):
    canaries = plant(toy, seed)
    for name in ("settings.py", "lib/skipped.py", "lib/staged.py"):
        canaries[name] = f"canary{random.Random(name).randrange(10**15, 10**16)}"
        toy.write(name, f"API_KEY = '{canaries[name]}'\n")
    toy.git("update-index", "--skip-worktree", "lib/skipped.py")
    toy.git("add", "lib/staged.py")
    night(toy)
    texts = all_that_leaves(toy)

    assert not leaks(canaries, texts)
    for who in ("agent", "shell", "edit"):  # each has looked, and what it found has travelled
        assert f"{who} public123 321cilbup" in texts["the remote"]
    assert "edit public123" in toy.prompt(2)


def test_without_confinement_every_file_gets_out(toy):
    canaries = plant(toy, 0)
    toy.configure(confine=False, tools=["shell"])
    night(toy)
    found = {place for place, where in leaks(canaries, all_that_leaves(toy)) if where == "the remote"}
    assert found >= set(canaries) - set(VARIABLES)
