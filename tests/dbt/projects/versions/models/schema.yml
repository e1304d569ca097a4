version: 2
models:
  - name: customers
    latest_version: 2
    config: {meta: {owner: crm-team}}
    columns:
      - {name: id, data_type: integer, description: The key., data_tests: [unique, not_null]}
      - {name: mail, config: {tags: [pii]}, data_tests: [not_null]}
    versions:
      - v: 1
        columns: [{include: all, exclude: [mail]}]
      - v: 2
  - name: orders
    columns:
      - name: customer
        data_tests:
          - relationships: {arguments: {to: "ref('customers', v=1)", field: id}}
          - relationships: {arguments: {to: "ref('customers')", field: id}, config: {severity: warn}}
          - relationships: {arguments: {to: "ref('inlined')", field: id}}
          - is_even
      - name: state
        data_tests:
          - accepted_values: {arguments: {values: [new]}, config: {where: n = 1}}
sources:
  - name: shop
    schema: dw
    tables:
      - name: carts
        identifier: orders
        columns:
          - name: customer
            data_tests:
              - unique
              - relationships: {arguments: {to: "ref('customers', v=1)", field: id}}
