"""BigQuery. A project is the catalog and a dataset the schema."""
