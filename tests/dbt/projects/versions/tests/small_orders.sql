SELECT * FROM {{ ref('orders') }} WHERE n > 1
