"""The one exception that users are meant to see."""


class UserError(Exception):
    """A mistake that the user can mend. The message names the cause and the mend."""

    exit_code = 2


class MissingHardwareError(UserError):
    """A real node, a card or a cable is not there, so a test proved nothing."""

    exit_code = 3
