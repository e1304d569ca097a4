"""Amazon Redshift, through PostgreSQL's driver."""
