"""The formats of slide scanners, microscopes and ITK, each through its own library and read by window."""
