"""Contracts from Soda: SodaCL checks, and the contracts of Soda 3 and 4."""
