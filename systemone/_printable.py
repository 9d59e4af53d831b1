"""Makes text from a server safe to print or log."""


def printable(text: str) -> str:
    """Write line breaks, terminal escapes and other control characters as Python does in a repr."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
