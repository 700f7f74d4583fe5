"""The same as `grmr eval`."""

from grmr_jax.cli.main import run

if __name__ == "__main__":
    run("eval")
