"""A real browser, which can reach nothing but a file."""

import contextlib
import shutil
from collections.abc import Iterator

from playwright.sync_api import Page, sync_playwright

from . import environment

NOWHERE = "http://127.0.0.1:9"


@contextlib.contextmanager
def new_page() -> Iterator[Page]:
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        raise RuntimeError("this needs Chromium or Chrome on PATH")
    with sync_playwright() as playwright:
        env = dict[str, str | float | bool](environment.isolated(NOWHERE))
        browser = playwright.chromium.launch(executable_path=program, env=env, proxy={"server": NOWHERE})
        yield browser.new_page()
        browser.close()
