"""What a PostgreSQL server may have that a write must reckon with, one file each."""
