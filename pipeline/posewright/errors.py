"""The one exception that is meant for users' eyes."""


class UserError(Exception):
    """A mistake that the user can mend. The message names the file, the cause and the remedy."""
