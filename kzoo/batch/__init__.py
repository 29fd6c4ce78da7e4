"""Runs over folders: what is still to do, what each result is called, and how nobody's work is replaced."""
