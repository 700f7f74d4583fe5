"""The demo as users run it: the one test of whether the whole model learns."""

import re

import jax
import pytest
from commands import grmr

import grmr_jax


@pytest.fixture(autouse=True)
def optimised():
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", True)


def demo(workdir, *options):
    """F1 on the test set's follow-up questions."""
    shown = grmr("train", "--workdir", workdir, *options).stdout
    return float(re.search(r"need the history: (\S+)", shown)[1])


def test_the_demo_learns_its_follow_ups_and_yes_and_no(tmp_path):
    assert demo(tmp_path / "gated") >= 90
    by_kind = {row["slice"]: row["f1"] for row in grmr_jax.compare(tmp_path / "gated", by="kind")}
    assert min(by_kind["yes"], by_kind["no"]) >= 70


@pytest.mark.thorough
def test_its_follow_ups_need_the_memory(tmp_path):
    assert demo(tmp_path, "--set=model.memory=none") < 50
