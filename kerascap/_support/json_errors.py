"""What to tell someone whose JSON does not parse."""

WINDOWS_PATH = r"in JSON, write a Windows path with / or \\ in place of each \."


def is_bad_escape(error: Exception) -> bool:
    """Whether a lone backslash is the cause, as in a Windows path that was pasted in."""
    return getattr(error, "msg", "").startswith("Invalid \\")
