"""A `COPY` that cannot write names the file and the cause."""

import errno
import os
import resource
import signal

import pytest

import lance_nd
from processes import in_process
from test_shell import run

FORMATS = ["parquet", "csv", "json"]


def copy_error(rows, target):
    with pytest.raises(lance_nd.LanceNdError) as caught:
        lance_nd.sql(f"COPY (SELECT random() AS r FROM range({rows})) TO '{target}'")
    return str(caught.value)


def copy_error_without_room(rows, target):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
    return copy_error(rows, target)


# DataFusion writes a file of more than 10 MiB in parts.
@pytest.mark.parametrize("rows", [10_000, 1_500_000])
@pytest.mark.parametrize("format", FORMATS)
def test_no_room(tmp_path, format, rows):
    target = tmp_path / f"out.{format}"
    said = in_process(copy_error_without_room, rows, target)
    assert said.startswith(f"cannot write {target}: {os.strerror(errno.EFBIG)}")


@pytest.mark.parametrize("format", FORMATS)
def test_a_file_in_place_of_the_folder(tmp_path, format):
    (tmp_path / "file").touch()
    target = tmp_path / "file" / f"out.{format}"
    assert copy_error(1, target).startswith(f"cannot write {target}: {os.strerror(errno.ENOTDIR)}")


def test_a_missing_bucket_in_the_shell(s3):
    keys = ["access_key_id", "secret_access_key", "region", "endpoint"]
    options = [f"'aws.{key}' '{s3.options[f'aws_{key}']}'" for key in keys]
    options = ", ".join([*options, "'aws.allow_http' 'true'"])

    def copy(target, status):
        return run("-c", f"COPY (SELECT 1) TO '{target}' OPTIONS ({options})", status=status)

    copy(f"{s3.uri}/out.csv", status=0)
    said = copy("s3://missing/out.csv", status=1)
    assert "cannot write s3://missing/out.csv" in said
    assert "NoSuchBucket" in said
    assert s3.options["aws_secret_access_key"] not in said
