"""Comparing two versions of a contract."""
