"""Giving staged values the types that they will be stored in, and setting aside those that would not survive."""
