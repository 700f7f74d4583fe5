"""The same as `grmr eval`."""

from grmr_jax.cli.main import evaluate

if __name__ == "__main__":
    evaluate()
