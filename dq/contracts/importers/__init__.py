"""Contracts from other tools' files."""
