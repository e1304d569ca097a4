"""The rules that a contract may name, one in each file."""
