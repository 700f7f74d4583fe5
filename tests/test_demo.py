"""The demo as users run it: the one test of whether the whole model learns."""

import re

import jax
import pytest
from click.testing import CliRunner

from grmr_jax.cli.main import main


@pytest.fixture(autouse=True)
def optimised():
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", True)


def demo(workdir, *options):
    """F1 on all test questions, and on the follow-ups."""
    result = CliRunner().invoke(main, ["train", "--workdir", str(workdir), *options])
    assert result.exit_code == 0, result.output
    found = re.search(r"Test.*overall +(\S+).*need the history: (\S+)", result.stdout, re.DOTALL)
    return float(found[1]), float(found[2])


def test_the_demo_learns_and_its_follow_ups_need_the_memory(tmp_path):
    overall, follow_ups = demo(tmp_path / "gated")
    _, without_memory = demo(tmp_path / "none", "--set", "model.memory=none")
    assert overall >= 70
    assert follow_ups >= without_memory + 25
