"""Judging a run's figures against earlier runs."""
