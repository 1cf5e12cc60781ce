import pytest
from pages import AS_IT_IS, DESKTOP, launched, program_of


@pytest.fixture
def open_page(request):
    """Opens addresses in a real browser. No page may raise, show a dialog, or ask for anything but its own parts."""
    browser_name = getattr(request, "param", "chromium")
    if not program_of(browser_name):
        pytest.skip(f"needs `{browser_name}` on PATH")
    trouble = []
    with launched(browser_name) as browser:

        def open_page(address, viewport=DESKTOP):
            page = browser.new_page(viewport=viewport, **AS_IT_IS)
            page.set_default_timeout(15_000)
            own = address.partition("#")[0]
            page.on("dialog", lambda dialog: trouble.append(dialog.message))
            page.on("pageerror", lambda error: trouble.append(error.stack))
            page.on("console", lambda line: "Failed to load resource" in line.text or trouble.append(line.text))
            page.on("request", lambda asked: asked.url.startswith((own, "data:")) or trouble.append(asked.url))
            page.goto(address)
            return page

        yield open_page
    assert trouble == []
