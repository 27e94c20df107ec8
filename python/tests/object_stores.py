"""Object stores on loopback.

Lance falls back on a cloud's metadata address for any credential or region that it is not given,
so always open these URIs with their options.
"""

import base64
import logging
import os
import re
import shutil
import subprocess
import urllib.request
import uuid
from dataclasses import dataclass

import pytest


@dataclass(frozen=True)
class Remote:
    """A place for a new table."""

    uri: str
    options: dict[str, str]


def isolate_from_clouds():
    """Lance merges the environment into the options, and reads parts of it only once."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "GOOGLE_", "AZURE_", "GCE_")):
            del os.environ[name]
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture(scope="session")
def s3_server():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


def new_bucket(endpoint):
    name = f"bucket{uuid.uuid4().hex}"
    headers = {"x-amz-acl": "public-read-write"}
    request = urllib.request.Request(f"{endpoint}/{name}", method="PUT", headers=headers)
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()
    return name


@pytest.fixture
def s3(s3_server) -> Remote:
    options = {
        "aws_access_key_id": "test-key-id",
        "aws_secret_access_key": "test-secret-value",
        "aws_region": "us-east-1",
        "aws_endpoint": s3_server,
        "aws_provider_scheme": "token",
        "allow_http": "true",
    }
    return Remote(f"s3://{new_bucket(s3_server)}/table.lance", options)


@pytest.fixture
def gcs(s3_server, monkeypatch) -> Remote:
    """Google's XML API is modelled on S3's, so moto answers it, but ignores its preconditions."""
    for name in ("GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"):
        monkeypatch.setenv(name, s3_server.removeprefix("http://"))
    options = {
        "google_storage_token": "test-secret-value",
        "google_base_url": s3_server,
        "allow_http": "true",
    }
    return Remote(f"gs://{new_bucket(s3_server)}/table.lance", options)


@pytest.fixture(scope="session")
def azure_server(tmp_path_factory):
    program = shutil.which("azurite-blob")
    if program is None:
        pytest.skip("needs the Azure emulator: npm install --global azurite")
    key = base64.b64encode(b"test-secret-value").decode()
    arguments = "--blobHost 127.0.0.1 --blobPort 0 --silent --inMemoryPersistence"
    arguments += " --disableTelemetry --skipApiVersionCheck"
    with subprocess.Popen(
        [program, *arguments.split()],
        cwd=tmp_path_factory.mktemp("azurite"),
        env={**os.environ, "AZURITE_ACCOUNTS": f"account:{key}"},
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            lines = (re.search(r"listens on (http://\S+)", line) for line in server.stdout)
            started = next(filter(None, lines), None)
            assert started, "Azurite did not start"
            yield f"{started[1]}/account", key
        finally:
            server.kill()


@pytest.fixture
def azure(azure_server) -> Remote:
    from azure.storage.blob import BlobServiceClient

    endpoint, key = azure_server
    container = f"container-{uuid.uuid4().hex}"
    with BlobServiceClient(endpoint, {"account_name": "account", "account_key": key}) as service:
        service.create_container(container)
    options = {
        "azure_storage_account_name": "account",
        "azure_storage_account_key": key,
        "azure_storage_endpoint": endpoint,
        "azure_msi_endpoint": endpoint,
        "allow_http": "true",
    }
    return Remote(f"az://{container}/table.lance", options)
