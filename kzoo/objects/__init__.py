"""The one type for what is outlined, whether a person or a model did it."""

from kzoo.objects.objects import Objects, Piece

__all__ = ["Objects", "Piece"]
