"""The HTML report, and contact sheets of captioned photos."""
