"""Talks to the Hugging Face Hub: its addresses, errors and single files."""
