{{ config(materialized='ephemeral') }}
SELECT 2 AS id
