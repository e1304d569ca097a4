id: refunds
version: 1
dataset: refunds
owner: payments-team@example.com
schema:
  - name: refunds
    properties:
      - {name: refund_id, logicalType: string, required: true, unique: true}
      - {name: day, logicalType: date, required: true}
      - {name: amount, logicalType: number, required: true}
quality:
  - {rule: valueRange, property: amount, params: {mustBeGreaterThan: 0}}
  - {rule: rowCount, params: {mustBeGreaterThan: 0}}
