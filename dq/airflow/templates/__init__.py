"""Filling in a task's templates, so that a value in SQL stays a value."""
