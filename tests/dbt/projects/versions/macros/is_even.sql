{% test is_even(model, column_name) %}
SELECT * FROM {{ model }} WHERE {{ column_name }} % 2 = 1
{% endtest %}
