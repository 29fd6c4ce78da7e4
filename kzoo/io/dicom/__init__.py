"""Finds and reads DICOM series, multi-frame files and mosaics."""
