from grmr_jax.cli.main import run

run()
