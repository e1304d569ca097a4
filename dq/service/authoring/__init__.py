"""Drafting, previewing and saving contracts, for the command and the API alike."""
