"""The error for mistakes that a user can mend."""


class UserError(Exception):
    """Its message names the cause and the remedy. The command line shows it with exit status 2."""
