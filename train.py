"""The same as `grmr train`."""

from grmr_jax.cli.main import train

if __name__ == "__main__":
    train()
