"""The one exception that users are meant to see."""


class InversionError(Exception):
    """Bad input or a failed job. The message names the file or value, and the cause."""
