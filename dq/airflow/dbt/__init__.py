"""`dq.dbt_models`: the tasks of a dbt project, whose tables are checked before they are published."""
