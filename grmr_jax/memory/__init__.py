"""Rules for what a reader carries from one turn to the next."""
