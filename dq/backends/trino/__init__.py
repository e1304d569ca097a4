"""Trino. What can be written, and how safely, depends on the catalog's connector."""
