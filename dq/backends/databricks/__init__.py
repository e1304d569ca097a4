"""Databricks: a SQL warehouse or a cluster, with Unity Catalog or the Hive metastore."""
