"""The same as `grmr train`."""

from grmr_jax.cli.main import run

if __name__ == "__main__":
    run("train")
