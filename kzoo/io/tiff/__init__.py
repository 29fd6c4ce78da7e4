"""Finds and reads TIFF, ImageJ and OME-TIFF files."""
