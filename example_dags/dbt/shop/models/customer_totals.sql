{{ config(materialized='table') }}

select customer, sum(amount) as amount from {{ ref('orders') }} where status = 'paid' group by customer
