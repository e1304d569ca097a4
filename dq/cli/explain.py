from __future__ import annotations

from dq.cli import target
from dq.core.check_options import CheckOptions
from dq.service.check import explain_check


def command(
    contract: target.ContractArgument,
    backend: target.Backend = None,
    table: target.TableName = None,
    file: target.FilePath = None,
    file_options: target.FileOptions = None,
    other_files: target.OtherFiles = None,
    where: target.Where = None,
    select: target.Select = None,
    exclude: target.Exclude = None,
    as_of: target.AsOf = None,
    logical_date: target.LogicalDate = None,
    partition_key: target.PartitionKey = None,
) -> None:
    """Print the SQL that `dq check` would run."""
    moment = target.moment_of("--as-of", as_of)
    tables = target.tables_of(other_files)
    options = CheckOptions(backend, select=select or None, exclude=exclude, where=where, as_of=moment, tables=tables)
    checked = target.target_of(table, file, file_options)
    print("\n\n".join(explain_check(checked, contract, options, target.run_of(logical_date, partition_key))))
