"""The page with 50 experiments and with 5,000: how soon it can be used, and what an update costs. It needs chromium.

An update brings one new verdict. Its cost is the server's processor time, the bytes that it sends, and the browser's
processor time for script, style and layout. One experiment in 25 is a keep.
"""

import sys
import time
from collections.abc import Callable
from statistics import median
from typing import Any

import psutil
from kit import LongSession, Space, launched, served, throwaway, toy_space

SIZES = (50, 5000)
UPDATES = 40
MOST_SECONDS = 2.0
MOST_RATIO = 1.25  # for the scatter between two runs of one size


def stopwatch(page: Any) -> Callable[[], float]:
    """Return a clock of the processor time that the page's own thread has used."""
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def seconds() -> float:
        metrics = {each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]}
        return float(metrics["TaskDuration"])

    return seconds


def time_until_usable(browser: Any, kind: str, address: str, number: int) -> dict[str, float]:
    """Time the way from the address through the filter to an experiment's details. Take the median of five."""
    waits = []
    for _ in range(5):
        page = browser.new_page()
        began = time.perf_counter()
        page.goto(address)
        page.fill("#filter", f"#{number}")
        page.click(f"td a:text('#{number}')")
        page.locator("#experiment .runs").wait_for()
        waits.append(time.perf_counter() - began)
        page.close()
    return {f"{kind} page usable, s": median(waits)}


def server_seconds() -> float:
    servers = [child for child in psutil.Process().children() if "--web" in child.cmdline()]
    return sum(sum(server.cpu_times()[:2]) for server in servers)


def cost_of_an_update(page: Any, session: Any) -> dict[str, float]:
    browser_seconds = stopwatch(page)
    browser, sent = [], []
    server = server_seconds()
    for _ in range(UPDATES):
        before = browser_seconds()
        page.evaluate("performance.clearResourceTimings()")
        session.add(1)
        page.evaluate("catchUp().then(render).then(() => new Promise(requestAnimationFrame))")
        sent.append(
            page.evaluate("performance.getEntriesByType('resource').reduce((n, e) => n + e.encodedBodySize, 0)")
        )
        browser.append(browser_seconds() - before)
    server = (server_seconds() - server) / UPDATES
    return {"server, ms": 1000 * server, "browser, ms": 1000 * median(browser), "bytes": median(sent)}


def measure(space: Space, size: int, browser: Any) -> dict[str, float]:
    space.run("A=6.0")
    session = LongSession(space, keep_every=25)
    session.add(size)
    (space.root / "results.tsv").unlink()  # so that the report reads the journal
    space.cli("report", "--html", space.base / "page.html")
    found = time_until_usable(browser, "static", (space.base / "page.html").as_uri(), size - 7)
    with served(space) as address:
        found |= time_until_usable(browser, "live", address, size - 7)
        page = browser.new_page()
        page.goto(address)
        page.locator("td").first.wait_for()
        found |= cost_of_an_update(page, session)
        page.close()
    return found


def main() -> None:
    results = []
    with launched() as browser:
        for size in SIZES:
            with throwaway() as space:
                results.append(measure(toy_space(space), size, browser))
    small, large = results
    missed = []
    for name in small:
        ratio = large[name] / small[name]
        print(f"{name:<24}{small[name]:9.2f}{large[name]:9.2f}{ratio:7.2f} times")
        if large[name] > MOST_SECONDS if "usable" in name else ratio > MOST_RATIO:
            missed.append(name)
    if missed:
        sys.exit(f"Too much: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
