"""A slice of the sweep that `make ulps` runs."""

import pytest

from .ulps import BOUNDS, measure


@pytest.mark.parametrize("name", sorted(BOUNDS))
def test_error_is_within_its_documented_bound(name: str) -> None:
    worst = measure(name, step=8191)
    assert worst.ulps <= BOUNDS[name], worst
