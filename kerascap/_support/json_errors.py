"""What to tell someone whose JSON does not parse."""

WINDOWS_PATH = r"in JSON, each \ of a Windows path must be written as \\ or as /"


def is_bad_escape(error: Exception) -> bool:
    """Whether a lone backslash is the cause, as in a Windows path that was pasted in."""
    return getattr(error, "msg", "").startswith("Invalid \\")
