"""Simulations that assert a rate of errors. They share the tests' fixtures."""

from tests.conftest import *  # noqa: F403
