version: 2
sources:
  - name: raw
    tables: [{name: orders}]
models:
  - name: orders
    columns:
      - {name: id, data_tests: [unique, not_null]}
      - {name: amount, data_tests: [positive]}
      - name: region
        data_tests:
          - relationships:
              arguments: {to: "source('raw', 'orders')", field: region}
  - name: totals
    columns:
      - {name: region, data_tests: [unique]}
  - name: hooked
    columns:
      - {name: id, data_tests: [not_null]}
      - {name: amount, data_tests: [positive]}
