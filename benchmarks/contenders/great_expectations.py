"""Great Expectations: one suite on a whole table, in a context kept in memory.

BASIC is its lightest result format that has counts, and it comes with samples.
"""

from datetime import timedelta

import great_expectations as gx
import great_expectations.expectations as expect

from benchmarks.harness.case import psycopg2_url

EVERY_COPY = True


def prepare(case):
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    if case.engine == "pandas":
        payments, customers = case.frames()
        asset = context.data_sources.add_pandas("bench").add_dataframe_asset("payments")
        batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": payments})
    else:
        customers = None
        source = context.data_sources.add_postgres("bench", connection_string=psycopg2_url(case.address))
        asset = source.add_table_asset("payments", table_name="payments")
        batch = asset.add_batch_definition_whole_table("all").get_batch()
    suite = gx.ExpectationSuite("bench", [_expectation(check, case, customers) for check in case.checks])

    def call():
        results = batch.validate(suite, result_format="BASIC").results
        return {result.expectation_config.meta["name"]: _count(result) for result in results}

    return call


def _count(result):
    assert result.result, result.exception_info
    if "unexpected_count" in result.result:
        return result.result["unexpected_count"]
    if result.expectation_config.type == "unexpected_rows_expectation":
        return result.result["observed_value"]
    return int(not result.success)


def _expectation(check, case, customers):
    named = {"meta": {"name": check.name}}
    on = named | {"column": check.column}
    match check.kind:
        case "not_null":
            return expect.ExpectColumnValuesToNotBeNull(**on)
        case "unique":
            return expect.ExpectColumnValuesToBeUnique(**on)
        case "range":
            return expect.ExpectColumnValuesToBeBetween(min_value=check.low, max_value=check.high, **on)
        case "accepted":
            return expect.ExpectColumnValuesToBeInSet(value_set=list(check.values), **on)
        case "regex":
            return expect.ExpectColumnValuesToMatchRegex(regex=check.pattern, **on)
        case "foreign_key" if customers is not None:
            return expect.ExpectColumnValuesToBeInSet(value_set=customers[check.column].tolist(), **on)
        case "foreign_key":
            known = f"SELECT 1 FROM customers c (known) WHERE known = {check.column}"
            query = f"SELECT * FROM {{batch}} WHERE {check.column} IS NOT NULL AND NOT EXISTS ({known})"
            return expect.UnexpectedRowsExpectation(unexpected_rows_query=query, **named)
        case "freshness":
            return expect.ExpectColumnMaxToBeBetween(min_value=case.as_of - timedelta(hours=check.high), **on)
        case "row_count":
            return expect.ExpectTableRowCountToBeBetween(min_value=check.low, **named)
        case "expression":
            pair = {"column_A": check.not_above, "column_B": check.column, "ignore_row_if": "either_value_is_missing"}
            return expect.ExpectColumnPairValuesAToBeGreaterThanB(or_equal=True, **pair, **named)
