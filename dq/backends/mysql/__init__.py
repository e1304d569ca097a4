"""MySQL 8.0.17 and later. A database is the schema."""
