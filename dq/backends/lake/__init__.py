"""What Delta Lake and Iceberg share. A private DuckDB runs the SQL, and the format's library reads and commits."""
