"""A fake S3 on loopback, and the Connection `lake` to it."""

import json
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import boto3
from moto.server import ThreadedMotoServer

KEY, SECRET = "fake-key", "fake-s3-s3cret"


@dataclass
class Bucket:
    client: Any
    name: str

    def url(self, key):
        return f"s3://{self.name}/{key}"

    def put(self, key, text):
        self.client.put_object(Bucket=self.name, Key=key, Body=text.encode())

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read().decode()

    def keys(self):
        return [entry["Key"] for entry in self.client.list_objects_v2(Bucket=self.name).get("Contents", [])]


@contextmanager
def fake_bucket(monkeypatch):
    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    try:
        yield bucket_at(server.get_host_and_port()[1], monkeypatch)
    finally:
        server.stop()


def bucket_at(port, monkeypatch):
    endpoint = f"http://127.0.0.1:{port}"
    extra = {"endpoint_url": endpoint, "region_name": "us-east-1"}
    connection = {"conn_type": "aws", "login": KEY, "password": SECRET, "extra": extra}
    monkeypatch.setenv("AIRFLOW_CONN_LAKE", json.dumps(connection))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    # Should the Connection ever be passed over, nothing leaves this machine.
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    client = boto3.client("s3", aws_access_key_id=KEY, aws_secret_access_key=SECRET, **extra)
    bucket = Bucket(client, uuid.uuid4().hex)
    client.create_bucket(Bucket=bucket.name)
    return bucket
