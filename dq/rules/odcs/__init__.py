"""Rules that can only be written the ODCS way: its library metrics and type options."""
