import pytest


@pytest.fixture
def small(small):
    """These tests count and compare fits, and need no measure that takes time to scale."""
    return small | {"measures": ["rCR", "raw_Brier"]}
