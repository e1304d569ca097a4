"""Contracts on writers that are not dq's own: operators, SQL that exists, and any program that can fill a table."""
