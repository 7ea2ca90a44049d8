"""The one exception that users are meant to see."""


class DeadpanError(Exception):
    """Bad input, settings or data. The message names the cause and the fix; the command exits with 2."""
