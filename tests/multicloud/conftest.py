import pytest

from harness.cloud import Cloud


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    """The other clouds' servers and the deployment that these tests start end with their file."""
    with Cloud(tmp_path_factory.mktemp("cloud")) as cloud:
        yield cloud
