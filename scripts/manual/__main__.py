import tempfile
from pathlib import Path

from harness.cloud import Cloud

from . import guides, pictures, reference
from .acme import Acme


def main(acme: Acme) -> None:
    def after_staging(name: str) -> None:
        if name == Acme.merge_and_open_a_port.__name__:
            pictures.take(acme)

    for page in guides.PAGES:
        page.write_text(guides.with_todays_output(acme, page.read_text(), after_staging))


if __name__ == "__main__":
    for path, text in reference.pages().items():
        path.write_text(text)
    with tempfile.TemporaryDirectory(prefix="tfwarden-") as scratch, Cloud(Path(scratch)) as cloud:
        main(Acme(cloud))
