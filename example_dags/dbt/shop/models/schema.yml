version: 2
models:
  - name: orders
    columns:
      - name: order_id
        data_tests: [unique, not_null]
      - name: customer
        data_tests: [not_null]
      - name: status
        data_tests:
          - accepted_values:
              arguments: {values: [paid, refunded]}
