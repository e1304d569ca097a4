{{ config(materialized='table', schema='marts') }}
select *, '100%' as share from {{ ref('arrived') }} -- a comment on the last line
