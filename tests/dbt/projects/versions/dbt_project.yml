name: versions
profile: warehouse
models:
  versions:
    +materialized: table
