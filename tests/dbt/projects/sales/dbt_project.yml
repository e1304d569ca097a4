name: sales
profile: warehouse

# Each node costs a call of dbt in each run, so those that dbt builds are shared out between the two engines.
seeds:
  +enabled: "{{ (target.type == 'duckdb') | as_bool }}"
snapshots:
  +enabled: "{{ (target.type == 'duckdb') | as_bool }}"
models:
  sales:
    totals:
      +enabled: "{{ (target.type == 'postgres') | as_bool }}"
    hooked:
      +enabled: "{{ (target.type == 'postgres') | as_bool }}"
