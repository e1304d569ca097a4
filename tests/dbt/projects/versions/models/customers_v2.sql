SELECT 1 AS id, 'a@example.com' AS mail UNION ALL SELECT 3, NULL
