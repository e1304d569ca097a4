version: 2
sources:
  - name: raw
    tables:
      - name: events
        columns: [{name: id, data_tests: [unique]}]
models:
  - name: parent
    columns:
      - name: id
        data_tests:
          - relationships: {name: parent_has_child, arguments: {to: ref('child'), field: id}}
  - name: events
    columns:
      - name: id
        data_tests:
          - unique: {name: plain}
          - unique: {name: scoped, config: {severity: warn, where: "id > 0"}}
          - unique: {name: tolerant, config: {error_if: ">5"}}
          - unique: {name: stored, config: {store_failures: true}}
          - unique: {name: summed, config: {fail_calc: "sum(n_records)"}}
          - not_null: {name: overridden}
          - has_column: {name: introspective}
          - accepted_values: {name: from_var, arguments: {values: ["{{ var('id', '1') }}"]}}
          - accepted_values: {name: pasted, arguments: {values: [other_id], quote: false}}
          - relationships: {name: to_parent, arguments: {to: ref('parent'), field: id}}
          - relationships: {name: to_ephemeral, arguments: {to: ref('between'), field: id}}
unit_tests:
  - name: events_pass_through
    model: events
    given: [{input: "source('raw', 'events')", rows: [{id: 1}]}]
    expect: {rows: [{id: 1}]}
