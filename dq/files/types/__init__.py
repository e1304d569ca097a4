"""Giving columns of text their types."""
