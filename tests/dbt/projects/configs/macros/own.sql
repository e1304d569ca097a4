{% test has_column(model, column_name) %}
{% set names = adapter.get_columns_in_relation(model) | map(attribute='name') | list if execute else [] %}
select 1 where {{ column_name not in names }}
{% endtest %}

{% macro default__test_not_null(model, column_name) %}
select * from {{ model }} where {{ column_name }} is null or {{ column_name }} = 0
{% endmacro %}

{% macro only_in_a_run() %}{{ 1 if flags.WHICH == 'run' else 0 }}{% endmacro %}

{% macro duckdb__get_delete_insert_merge_sql(target, source, unique_key, dest_columns, incremental_predicates) %}
{% endmacro %}
