id: orders
version: 1
dataset: orders
quality:
  - {rule: unique, property: order_id}
  - {rule: valueRange, property: amount, params: {mustBeGreaterThan: 0}}
  - {rule: notNull, property: customer, severity: warning}
