import signal

import pytest
from llm_mock import Mock
from spaces import Space, make_corpus, toy_space


def pytest_addoption(parser):
    parser.addoption("--without-guards", action="store_true", help="take each guard out; its test must then fail")
    parser.addoption("--without-presets", action="store_true", help="run the default; a preset's test must then fail")


def pytest_configure():
    """Under nohup, each runner would inherit an ignored SIGHUP. A handler, unlike that, is not inherited."""
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.fixture
def space(tmp_path):
    """An empty folder for a workspace, with a HOME and a cache of its own."""
    space = Space(tmp_path, starts_warm=True)
    yield space
    space.end_runners()


@pytest.fixture
def toy(space):
    return toy_space(space)


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return make_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture
def gpt(space, corpus):
    return space.with_tiny_gpt(corpus)


@pytest.fixture
def mock():
    with Mock() as server:
        yield server
