"""A real S3 server and a Cloud Storage emulator on loopback, each with one bucket."""

import contextlib
import json
import subprocess
import urllib.parse
import urllib.request
from types import SimpleNamespace

import boto3
import botocore.config
import botocore.exceptions

from support import free_port, wait_until

KEY, SECRET = "reader", "secret/with+signs"


@contextlib.contextmanager
def program(*command):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def succeeds(action):
    try:
        action()
    except (OSError, botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
        return False
    return True


@contextlib.contextmanager
def seaweedfs(folder):
    """On its usual ports, so it needs a network of its own."""
    identity = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    (folder / "keys").write_text(
        "[other]\naws_access_key_id=a\naws_secret_access_key=b\n\n"
        f"[default]\naws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n"
    )
    flags = {
        "dir": folder,
        "ip": "127.0.0.1",
        "master.telemetry": "false",
        "s3": "true",
        "s3.config": folder / "s3.json",
        "s3.localSocket": folder / "s3.sock",
        "filer.localSocket": folder / "filer.sock",
    }
    endpoint = "http://127.0.0.1:8333"
    once = botocore.config.Config(retries={"total_max_attempts": 1}, proxies={})
    client = boto3.client(
        "s3",
        "us-east-1",
        endpoint_url=endpoint,
        aws_access_key_id=KEY,
        aws_secret_access_key=SECRET,
        config=once,
    )

    def put(name, content):
        client.put_object(Bucket="bucket", Key=name, Body=content)

    with program("weed", "server", *(f"-{name}={value}" for name, value in flags.items())):
        wait_until(lambda: succeeds(lambda: client.create_bucket(Bucket="bucket")))
        wait_until(lambda: succeeds(lambda: put("ready", b"yes")))
        keys = {"endpoint": endpoint, "credentials": "aws_keys", "credentials_file": str(folder / "keys")}
        yield SimpleNamespace(url="s3://bucket", keys=keys, put=put)


@contextlib.contextmanager
def fake_gcs(folder):
    host, port = free_port().split(":")
    endpoint, direct = f"http://{host}:{port}", urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def post(path, content, kind="application/octet-stream"):
        direct.open(urllib.request.Request(endpoint + path, content, {"Content-Type": kind})).close()

    def put(name, content, options=""):
        post(
            f"/upload/storage/v1/b/bucket/o?uploadType=media&name={urllib.parse.quote(name)}{options}",
            content,
        )

    with program(
        "fake-gcs-server",
        "-scheme=http",
        f"-host={host}",
        f"-port={port}",
        "-backend=memory",
        f"-data={folder}",
    ):
        wait_until(lambda: succeeds(lambda: post("/storage/v1/b", b'{"name": "bucket"}', "application/json")))
        yield SimpleNamespace(url="gs://bucket", keys={"endpoint": endpoint, "credentials": "none"}, put=put)
