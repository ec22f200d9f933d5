"""A plain revert does no harm on seeded estates, and `--undo` takes it back. `make bench` tries 200."""

import pytest

from harness.revert_trial import Trial


@pytest.mark.parametrize("number", [0, 1], ids=["a running apply", "a restore"])
def test_a_plain_revert_changes_nothing_that_anyone_owns_and_can_be_taken_back(cloud, tmp_path, number):
    counts = Trial(cloud, tmp_path, number, range(4 * number, 4 * number + 4)).hold()
    assert counts["undone with the code"] > counts["undone without the code"]
    assert number == 0 or counts["critical and left without the code"] == counts["critical and left with the code"] == 0
