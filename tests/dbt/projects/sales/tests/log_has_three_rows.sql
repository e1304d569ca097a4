-- True of the whole table, and not of the second run's new rows alone.
select count(*) from {{ ref('order_log') }} having count(*) < 3
