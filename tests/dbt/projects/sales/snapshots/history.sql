{% snapshot history %}
{{ config(unique_key='id', strategy='timestamp', updated_at='changed_at') }}
select id, amount, cast(day as timestamp) as changed_at from {{ ref('orders') }}
{% endsnapshot %}
