"""The tasks whose function returns SQL."""
