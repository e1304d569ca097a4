"""Snowflake."""

from __future__ import annotations

import base64
import glob
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

import duckdb
from fsspec.utils import glob_translate
from sqlglot import exp

from dq.backends.base.dialect import WarehouseDialect
from dq.backends.base.driver_backend import DriverBackend, as_mapping, dotted, is_on, stated
from dq.backends.base.driver_loader import DriverLoader
from dq.backends.base.driver_session import DriverSession
from dq.backends.base.driver_writer import RebuildingWriter
from dq.backends.base.session import Rows
from dq.backends.base.writer import ColumnSpec
from dq.backends.connections import ConnectionInfo
from dq.core import options, settings
from dq.core.errors import FileError
from dq.core.file import FILETYPES, File
from dq.core.names import TableName
from dq.files.reader import ReadOptions
from dq.sql import build, regex
from dq.sql.build import Sql
from dq.sql.columns import Column, Kind, Relation

_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")
_CHANGES_SHAPE = re.compile(r"(CREATE|ALTER|DROP)\b", re.IGNORECASE)
_REGEX = regex.Flavour(
    escape=lambda code: f"\\x{code:02X}" if code < 0x80 else chr(code),
    start="^",
    end="$",
    group="(",
    lookaround=False,
    ascii_boundaries=True,
)
_INTEGRATIONS = {
    "s3": ("s3", options.SNOWFLAKE_STORAGE_INTEGRATION_AMAZON),
    "gs": ("gcs", options.SNOWFLAKE_STORAGE_INTEGRATION_GOOGLE),
    "gcs": ("gcs", options.SNOWFLAKE_STORAGE_INTEGRATION_GOOGLE),
}
_MAX_FILES = 1000
_PARQUET = "TYPE = PARQUET USE_LOGICAL_TYPE = TRUE BINARY_AS_TEXT = FALSE"
_TEXT_EXTRAS = (
    "account", "warehouse", "database", "region", "role", "authenticator", "token", "token_file_path", "host", "port",
    "protocol", "proxy_host", "proxy_port", "proxy_user", "proxy_password", "workload_identity_provider",
)  # fmt: skip
_FLAG_EXTRAS = ("disable_ocsp_checks", "ocsp_fail_open", "client_request_mfa_token")


class SnowflakeDialect(WarehouseDialect):
    name = "snowflake"
    types: ClassVar[dict[Kind, str]] = {
        "text": "VARCHAR",
        "integer": "NUMBER(38, 0)",
        "float": "DOUBLE",
        "boolean": "BOOLEAN",
        "date": "DATE",
        "time": "TIME",
        "timestamp": "TIMESTAMP_NTZ",
        "timestamptz": "TIMESTAMP_TZ",
        "binary": "BINARY",
        "json": "VARIANT",
    }

    def stored_name(self, name: str) -> str:
        return name.upper() if _PLAIN_NAME.fullmatch(name) else name

    def mend(self, node: Sql) -> Sql:
        if node.parent is None:
            self._fold_aliases(node)
        if isinstance(node, exp.Identifier) and node.name.startswith("dq_") and not isinstance(node.parent, exp.Table):
            # So that dq's own columns, such as a quarantine table's, can be named without quotes.
            node.set("this", node.name.upper())
        return super().mend(node)

    def column(self, name: str, type: str, *, never_null: bool = False) -> Column:
        column = super().column(name, type, never_null=never_null)
        return replace(column, kind="integer") if column.scale == 0 else column

    def json_text(self, column: Column) -> Sql:
        return build.call("TO_JSON", column.sql)

    def hex(self, value: Sql) -> Sql:
        return build.call("HEX_ENCODE", value)

    def summable(self, column: Column) -> Sql:
        if column.scale is None:
            return super().summable(column)
        return build.cast(column.sql, f"NUMBER(38, {column.scale})")

    def matches(self, text: Sql, pattern: str) -> Sql:
        # REGEXP_LIKE matches the whole value.
        anywhere = f".*({regex.rewritten(pattern, _REGEX)}).*"
        return build.call("REGEXP_LIKE", text, build.text(anywhere), build.text("s"))

    def is_nan(self, value: Sql) -> Sql:
        return exp.EQ(this=value, expression=self.double(build.text("NaN")))

    def _fold_aliases(self, tree: Sql) -> None:
        """A table goes by the contract's name for it, which the user's own SQL writes without quotes."""
        aliases = [alias.this for alias in tree.find_all(exp.TableAlias) if not isinstance(alias.parent, exp.CTE)]
        unaliased = {table.name for table in tree.find_all(exp.Table) if not table.alias}
        folded = {alias.name for alias in aliases if alias} - unaliased
        for name in (*aliases, *(column.args.get("table") for column in tree.find_all(exp.Column))):
            if name and name.name in folded:
                name.set("this", self.stored_name(name.name))


class SnowflakeLoader(DriverLoader):
    max_parameters = 100_000

    def load_in_place(self, table: TableName, file: File, how: ReadOptions, given: Sequence[ColumnSpec]) -> int | None:
        """Snowflake reads the bucket itself through a storage integration, so the worker needs no access to it."""
        scheme, _, path = file.path.partition("://")
        integration = scheme in _INTEGRATIONS and settings.get(_INTEGRATIONS[scheme][1])
        filetype = file.filetype or FILETYPES.get(path.removesuffix(".gz").rpartition(".")[2].lower())
        only_ours = file.encoding, file.skip_rows, file.header_rows, file.skip_footer, file.decimal, file.day_first
        if not (integration and filetype) or any(option is not None for option in (*only_ours, file.date_format)):
            return None
        render, (folder, pattern) = self.session.dialect.render, _folder_and_pattern(path)
        url, stage, form = f"{_INTEGRATIONS[scheme][0]}://{folder}", self._temporary(table), self._temporary(table)
        self.session.execute(f"CREATE TEMPORARY FILE FORMAT {form} {self._format(file, filetype)}")
        self.session.execute(
            f"CREATE TEMPORARY STAGE {stage} URL = {render(build.text(url))} "
            f"STORAGE_INTEGRATION = {render(build.identifier(self.session.dialect.stored_name(integration)))}"
        )
        listed = (row[0].removeprefix(url) for row in self.session.query(f"LIST @{stage}").rows)
        if not (names := sorted(name for name in listed if _is_wanted(name, pattern))):
            raise FileError(f"No file matches {file.label}. Check the path, and that the file has arrived.")
        lists = [
            ", ".join(render(build.text(name)) for name in names[start : start + _MAX_FILES])
            for start in range(0, len(names), _MAX_FILES)
        ]
        inferred = self.session.query(
            f"SELECT COLUMN_NAME, TYPE FROM TABLE(INFER_SCHEMA(LOCATION => {render(build.text(f'@{stage}'))}, "
            f"FILE_FORMAT => {render(build.text(form))}, FILES => ({lists[0]}))) ORDER BY ORDER_ID"
        ).rows
        self._create(table, [], self._specs(inferred, how, given))
        for files in lists:
            self._copy(table, f"@{stage} FILES = ({files})", f"FORMAT_NAME = {render(build.text(form))}")
        return self.session.writer.count(build.table(table))

    def fill(self, table: TableName, source: duckdb.DuckDBPyConnection, query: str, columns: Sequence[Column]) -> int:
        stage, render = self._temporary(table), self.session.dialect.render
        with self.as_parquet(source, query, columns) as (files, count):
            if not files:
                return 0
            self.session.execute(f"CREATE TEMPORARY STAGE {stage}")
            for file in files:
                self.session.execute(f"PUT {render(build.text(file.as_uri()))} @{stage} AUTO_COMPRESS = FALSE")
        self._copy(table, f"@{stage}", _PARQUET)
        return count

    def _temporary(self, beside: TableName) -> str:
        return self.quoted(replace(beside, name=f"DQ_LOAD_{uuid.uuid4().hex.upper()}"))

    def _copy(self, table: TableName, source: str, form: str) -> None:
        self.session.execute(
            f"COPY INTO {self.quoted(table)} FROM {source} FILE_FORMAT = ({form}) "
            "MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE ON_ERROR = ABORT_STATEMENT"
        )

    def _format(self, file: File, filetype: str) -> str:
        if filetype != "csv":
            return _PARQUET if filetype == "parquet" else "TYPE = JSON STRIP_OUTER_ARRAY = TRUE"
        usual = "\t" if ".tsv" in file.path else "|" if ".psv" in file.path else ","
        delimiter, *nulls = (
            self.session.dialect.render(build.text(text))
            for text in (file.delimiter or usual, "", *(file.null_values or ()))
        )
        return (
            f"TYPE = CSV PARSE_HEADER = TRUE FIELD_DELIMITER = {delimiter} NULL_IF = ({', '.join(nulls)}) "
            "FIELD_OPTIONALLY_ENCLOSED_BY = '\"' ESCAPE_UNENCLOSED_FIELD = NONE SKIP_BLANK_LINES = TRUE"
        )

    def _specs(
        self, inferred: list[tuple[Any, ...]], how: ReadOptions, given: Sequence[ColumnSpec]
    ) -> list[ColumnSpec]:
        """A given type stands, and so does text where the contract says so: inferred, 007 would become 7."""
        stated = {spec.name.casefold(): spec for spec in given}
        texts = {name.casefold() for name, type in how.declared.items() if type == "string"}
        found = []
        for name, type in inferred:
            own = ColumnSpec(
                self.session.dialect.stored_name(name), "VARCHAR" if name.casefold() in texts else _widest(type)
            )
            found.append(stated.pop(name.casefold(), own))
        return found + [spec for spec in stated.values() if not spec.optional]


def _widest(type: str) -> str:
    """Snowflake infers no more digits than the files at hand have."""
    return re.sub(r"^NUMBER\(\d+", "NUMBER(38", type)


def _folder_and_pattern(path: str) -> tuple[str, str]:
    folder = re.split(r"[*?\[]", path)[0].rpartition("/")[0] or path
    return f"{folder}/", path[len(folder) + 1 :]


def _is_wanted(name: str, pattern: str) -> bool:
    """As on the worker: a glob, else that file, or all that start so. Markers such as _SUCCESS are left out."""
    if name == pattern or name.endswith("/") or name.rpartition("/")[2].startswith((".", "_")):
        return name == pattern and bool(name)
    if glob.has_magic(pattern):
        return re.fullmatch(glob_translate(pattern), name) is not None
    return name.startswith(f"{pattern}/" if PurePosixPath(pattern).suffix else pattern)


class SnowflakeWriter(RebuildingWriter):
    max_name_bytes = 255

    def create_words(self, *, lasting: bool) -> str:
        # A transient table is not billed for a further week once it is dropped.
        return "CREATE TABLE" if lasting else "CREATE TRANSIENT TABLE"

    def overwrite(self, table: TableName, columns: Sequence[str], query: exp.Select) -> None:
        self.session.execute(f"INSERT OVERWRITE INTO {self._named(table)} ({self._names(columns)}) {self._sql(query)}")

    def rebuild(self, table: TableName, query: Sql) -> None:
        self.session.execute(f"CREATE OR REPLACE TABLE {self._named(table)} COPY GRANTS AS {self._sql(query)}")


class SnowflakeSession(DriverSession):
    reads_side_by_side = True
    _in_transaction = False

    def begin(self) -> None:
        """All is set at login."""

    def use_utc(self) -> None:
        self.execute("ALTER SESSION SET TIMEZONE = 'UTC'")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with super().transaction():
            self._in_transaction = True
            try:
                yield
            finally:
                self._in_transaction = False

    def fetch(self, sql: str, parameters: Any, max_rows: int | None) -> Rows:
        if not (self._in_transaction and _CHANGES_SHAPE.match(sql)):
            return super().fetch(sql, parameters, max_rows)
        # Snowflake would end the transaction here by itself, and commit each later statement alone.
        super().fetch("COMMIT", None, None)
        rows = super().fetch(sql, parameters, max_rows)
        super().fetch("BEGIN", None, None)
        return rows

    @property
    def loader(self) -> SnowflakeLoader:
        return SnowflakeLoader(self)

    @property
    def writer(self) -> SnowflakeWriter:
        return SnowflakeWriter(self)

    def describe(self, table: TableName) -> Relation:
        rows = self.query(f"DESCRIBE TABLE {self.dialect.render(build.table(table))}").rows
        return Relation(table, tuple(self.dialect.column(name, type) for name, type, *_ in rows))

    def interrupt(self) -> None:
        self.connection.cursor().execute(f"SELECT SYSTEM$CANCEL_ALL_QUERIES({int(self.connection.session_id)})")

    @staticmethod
    def message(error: Exception) -> str:
        # The cause is on the line below "SQL compilation error:".
        return " ".join(str(getattr(error, "raw_msg", None) or error).splitlines()[:2])

    def is_lost(self, error: Exception) -> bool:
        return isinstance(error, self.backend.driver.OperationalError) or super().is_lost(error)


class SnowflakeBackend(DriverBackend):
    kind = "snowflake"
    dialect = SnowflakeDialect()
    default_schema_option = options.SNOWFLAKE_DEFAULT_SCHEMA
    driver_name = "snowflake.connector"
    hook_name = "airflow.providers.snowflake.hooks.snowflake:SnowflakeHook"
    session_class = SnowflakeSession

    @staticmethod
    def as_connection(url: ConnectionInfo) -> ConnectionInfo:
        database, _, schema = (url.schema or "").partition("/")
        account = (url.host or "").removesuffix(".snowflakecomputing.com")
        return replace(url, schema=schema or None, extra={"account": account, "database": database} | url.extra)

    @property
    def server(self) -> str:
        return dotted(self.extra.get("account"), self.extra.get("region")).lower()

    def place(self) -> str:
        return f"{self.server}/{self.extra.get('database', '')}/{self.login.schema or ''}"

    def connect(self, *, writes: bool) -> Any:
        extra = self.extra
        parameters = as_mapping(extra.get("session_parameters")) | {
            "AUTOCOMMIT": True,
            # So a statement whose worker was killed outright does not run on.
            "ABORT_DETACHED_QUERY": True,
            "CLIENT_TELEMETRY_ENABLED": False,
            **({} if writes else {"TIMEZONE": "UTC"}),
        }
        if hook := self.hook(session_parameters=parameters):
            return hook.get_conn()
        self.refuse_without_hook("snowflake", "refresh_token", "grant_type", "azure_conn_id")
        key = self._private_key()
        return self.driver.connect(
            **stated(user=self.login.login, schema=self.login.schema),
            **stated(private_key=key) if key else stated(password=self.login.password),
            **{name: extra[name] for name in _TEXT_EXTRAS if name in extra},
            **{name: is_on(extra[name]) for name in _FLAG_EXTRAS if name in extra},
            session_parameters=parameters,
        )

    def lineage_name(self, table: TableName) -> tuple[str, str]:
        account = self.server
        # As Airflow's provider does, an account locator is filled up to locator.region.cloud.
        if "." in account or not re.search("[-_]", account):
            parts = account.split(".")
            account = ".".join((parts + ["us-west-1", "aws"][len(parts) - 1 :])[:3])
        stated_parts = table.catalog or self.extra.get("database"), table.schema or self.login.schema, table.name
        return f"snowflake://{account}", dotted(*(self.dialect.stored_name(part or "") for part in stated_parts))

    def _private_key(self) -> Any:
        """The password is the key's passphrase."""
        from cryptography.hazmat.primitives.serialization import load_pem_private_key

        if content := self.extra.get("private_key_content"):
            pem = content.encode() if "-----BEGIN" in content else base64.b64decode(content)
        elif path := self.extra.get("private_key_file"):
            pem = Path(path).read_bytes()
        else:
            return None
        passphrase = self.extra.get("private_key_file_pwd") or self.login.password
        return load_pem_private_key(pem, passphrase.encode() if passphrase else None)
