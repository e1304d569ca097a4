"""SQL that someone else wrote: what it changes, and whether it can be staged or rolled back."""
