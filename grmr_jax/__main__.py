from grmr_jax.cli.main import main

main(prog_name="grmr")
