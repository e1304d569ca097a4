"""Split a batch on Spark and write both halves, then check the totals. It needs the extra `spark`."""

from pathlib import Path

from airflow.sdk import dag, task

import dq

BATCH = str(Path(__file__).parents[1] / "data/payments.csv")


@dq.contract("country_totals@v1")
def totals_by_country(payments):
    return payments.groupBy("country").sum("amount").withColumnRenamed("sum(amount)", "amount")


@dag(schedule=None, params={"lake": "/tmp/lake"})
def payments_on_spark():
    @task
    def clean(params):
        from pyspark.sql import SparkSession

        spark = SparkSession.builder.getOrCreate()
        good, bad = dq.split(spark.read.csv(BATCH, header=True, inferSchema=True), "payments@v1")
        bad.write.parquet(f"{params['lake']}/payments_held", mode="overwrite")
        good.write.parquet(f"{params['lake']}/payments", mode="overwrite")
        return f"{params['lake']}/payments"  # the path: a DataFrame cannot cross XCom

    @task
    def total(path, params):
        from pyspark.sql import SparkSession

        payments = SparkSession.builder.getOrCreate().read.parquet(path)
        totals_by_country(payments).write.parquet(f"{params['lake']}/country_totals", mode="overwrite")

    total(clean())


payments_on_spark()
