"""Apache Iceberg, through PyIceberg."""
