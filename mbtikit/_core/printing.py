"""Show users' text without letting it act."""


def printable(text: str, width: int | None = None) -> str:
    """Return one line, without the control characters that would steer a terminal."""
    line = " ".join("".join(char if char.isprintable() else " " for char in text).split())
    return line if width is None or len(line) <= width else f"{line[: width - 1]}…"
