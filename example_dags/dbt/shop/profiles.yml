shop:
  target: local
  outputs:
    local:
      type: duckdb
      path: "{{ env_var('DQ_DUCKDB_PATH') }}"
