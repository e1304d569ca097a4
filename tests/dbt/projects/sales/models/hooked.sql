{{ config(materialized='table', post_hook="update {{ this }} set amount = amount * 2") }}
select id, amount from {{ source('raw', 'orders') }}
