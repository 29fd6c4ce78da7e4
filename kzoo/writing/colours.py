"""The colour of each class, in files and pictures alike."""

COLOURS = ((255, 214, 10), (0, 200, 255), (255, 90, 160), (90, 230, 120), (255, 140, 30), (170, 130, 255))


def colour_of(label: int) -> tuple[int, int, int]:
    """The RGB colour in which a label is drawn."""
    return COLOURS[(label - 1) % len(COLOURS)]


def hex_colour_of(label: int) -> str:
    """The same colour as `#rrggbb`."""
    return "#" + bytes(colour_of(label)).hex()
