"""Starting a contract from a dbt properties file."""
