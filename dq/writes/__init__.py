"""Writing a batch to a table in one commit. Contracts are not known here."""
