"""What a sample can be added as."""

from typing import Literal, get_args

Role = Literal["test", "labelled", "weak", "unlabelled", "background"]
ROLES: tuple[Role, ...] = get_args(Role)
"""In order of precedence, for an image that was added in more than one role."""
POOL_ROLES: tuple[Role, ...] = ("weak", "unlabelled")
"""Of the samples that get pseudo-labels."""
