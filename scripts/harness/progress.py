"""Shows that a long step is still running."""

import contextlib
import threading
import time
from collections.abc import Iterator


@contextlib.contextmanager
def step(title: str) -> Iterator[None]:
    print(f"==> {title}", flush=True)
    started, over = time.monotonic(), threading.Event()

    def tick() -> None:
        while not over.wait(15):
            print(f"    still working, {time.monotonic() - started:.0f} s", flush=True)

    threading.Thread(target=tick, daemon=True).start()
    try:
        yield
    finally:
        over.set()
