{{ config(materialized='table') }} select {{ only_in_a_run() }} as id
