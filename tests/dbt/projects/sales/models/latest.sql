{{ config(
    materialized='incremental',
    unique_key='id',
    on_schema_change='append_new_columns',
    incremental_strategy='merge' if target.type == 'postgres' else 'delete+insert',
) }}
select * from {{ ref('orders') }}
