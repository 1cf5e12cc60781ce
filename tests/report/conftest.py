import pytest
from pages import CHROMIUM, DESKTOP, FIREFOX, firefox, launched


@pytest.fixture
def open_page():
    """Opens addresses in a real browser. No page may raise, show a dialog, or ask for anything but its own parts."""
    if not CHROMIUM:
        pytest.skip("needs `chromium` on PATH")
    trouble = []
    with launched() as browser:

        def open_page(address, viewport=DESKTOP):
            page = browser.new_page(viewport=viewport)
            page.set_default_timeout(90_000)
            own = address.partition("#")[0]
            page.on("dialog", lambda dialog: trouble.append(dialog.message))
            page.on("pageerror", lambda error: trouble.append(error.stack))
            page.on("console", lambda line: "Failed to load resource" in line.text or trouble.append(line.text))
            page.on("request", lambda asked: asked.url.startswith((own, "data:")) or trouble.append(asked.url))
            page.goto(address)
            return page

        yield open_page
    assert trouble == []


@pytest.fixture
def open_in_firefox(tmp_path_factory):
    if not FIREFOX:
        pytest.skip("needs `firefox` or `firefox-esr` on PATH")
    with firefox(tmp_path_factory.mktemp("firefox")) as open_page:
        yield open_page
