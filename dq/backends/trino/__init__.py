"""Trino. What can be written, and how safely, is up to the catalog's connector."""
