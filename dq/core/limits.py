"""Size limits. Each is above what real contracts need, and the error for exceeding one names it."""

CONTRACT_BYTES = 4_000_000
CONTRACT_NESTING = 64
CONTRACT_VALUES = 500_000
"""Keys and values in a contract, once its aliases are expanded."""
CONTRACT_CHECKS = 30_000
CONTRACT_BASES = 32
"""Contracts that one extends, directly or not."""
DBT_MANIFEST_BYTES = 500_000_000
SQL_CHARACTERS = 100_000
NUMBER_DIGITS = 400
GROUPS = 100_000
CATEGORIES = 300
"""Values of a column whose shares `drift` records."""
REMOTE_KEYS = 100_000
"""Distinct keys that `referentialIntegrity` looks up on another connection."""
SAMPLE_CELL_CHARACTERS = 1_000
