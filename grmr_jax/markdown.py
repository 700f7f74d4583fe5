"""Text for Markdown files."""

import re


def code(text: str) -> str:
    """A user's name for something, which stays text in any Markdown viewer."""
    return "`" + re.sub(r"[`|\x00-\x1f\x7f-\x9f]", "_", text) + "`"
