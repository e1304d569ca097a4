"""Running a contract's checks on a table: plan, measure, judge and sample."""
