"""The page with 50 experiments and with 5,000: how soon it can be used, and what an update costs. It needs chromium.

An update brings one new verdict. Its cost is the server's processor time, the bytes that it sends, and the browser's
processor time for script, style and layout. One experiment in 25 is a keep.
"""

import sys
import time
from statistics import median
from typing import Any

import psutil
from kit import LongSession, Space, launched, served, throwaway, toy_space

SIZES = (50, 5000)
UPDATES = 40
MOST_SECONDS = 2.0
MOST_RATIO = 1.25  # for the scatter between two runs of one size


def seconds_until_usable(page: Any, address: str, number: int) -> float:
    """Time the way from the address to an experiment's details, through the filter."""
    began = time.perf_counter()
    page.goto(address)
    page.fill("#filter", f"#{number}")
    page.click(f"td a:text('#{number}')")
    page.locator("#experiment .runs").wait_for()
    return time.perf_counter() - began


def server_seconds() -> float:
    servers = [child for child in psutil.Process().children() if "--web" in child.cmdline()]
    return sum(sum(server.cpu_times()[:2]) for server in servers)


def cost_of_an_update(page: Any, session: Any) -> dict[str, float]:
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def browser_seconds() -> float:
        metrics = {each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]}
        return float(metrics["TaskDuration"])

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
    static = browser.new_page()
    found = {"static page usable, s": seconds_until_usable(static, (space.base / "page.html").as_uri(), size - 7)}
    static.close()
    with served(space) as address:
        page = browser.new_page()
        found["live page usable, s"] = seconds_until_usable(page, address, size - 7)
        page.goto(f"{address}#overview")
        page.fill("#filter", "")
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
