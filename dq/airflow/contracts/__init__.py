"""Putting a contract on a task, a function or a table."""
