"""The record of each write to a table, by which a retry or a cleared task neither doubles rows nor loses them."""
