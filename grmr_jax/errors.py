"""The error for mistakes that a user can mend."""


class UserError(Exception):
    """Its message names the cause and the remedy. The command line shows it with exit status 2."""


class Interrupted(Exception):
    """Training has stopped for a signal, and its state is saved."""

    def __init__(self, signal: int) -> None:
        super().__init__("Stopped, with the latest step saved. Repeat the command to go on.")
        self.signal = signal
