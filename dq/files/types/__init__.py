"""Inferring the types of columns that are read as text."""
