"""Reads the outlines that other tools save, and fills them onto their image's grid."""
