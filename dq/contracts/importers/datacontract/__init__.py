"""A contract from the Data Contract Specification, which came before ODCS."""
