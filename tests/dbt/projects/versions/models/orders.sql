SELECT 2 AS customer, 'new' AS state, 1 AS n UNION ALL SELECT 2, 'lost', 2
