"""Touching objects, as plain array functions: targets, decoding, scale and scores."""
