"""A proxy on loopback in front of the S3 server, which fails requests on demand."""

import http.client
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from object_stores import Remote


class Proxy(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, endpoint):
        super().__init__(("127.0.0.1", 0), Handler)
        self.upstream = endpoint.removeprefix("http://")
        # The mock checks a precondition and writes in two steps; real S3 does so in one.
        self.one_at_a_time = threading.Lock()
        # Given the method and the path: None, "refuse", "deny", "stall" or "lose the reply".
        self.fault = lambda method, path: None
        self.stalled = []
        self.closing = threading.Event()

    def forward(self, method, path, headers, body):
        with self.one_at_a_time, closing(http.client.HTTPConnection(self.upstream)) as connection:
            connection.request(method, path, body, headers)
            reply = connection.getresponse()
            return reply.status, reply.getheaders(), reply.read()

    def handle_error(self, request, client_address):
        """Clients that time out hang up, which is no news here."""


class Handler(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = (self.command, self.path, dict(self.headers), body)
        fault = self.server.fault(self.command, self.path)
        if fault == "stall":
            self.server.stalled.append(request)
            self.server.closing.wait(60)
            return
        status, headers, content = (403 if fault == "deny" else 503, [], b"")
        if fault not in ("refuse", "deny"):
            status, headers, content = self.server.forward(*request)
        if fault != "lose the reply":
            self.send_response_only(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass


@contextmanager
def proxied(remote, **options):
    """The proxy, and the same table as reached through it."""
    proxy = Proxy(remote.options["aws_endpoint"])
    threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
    endpoint = f"http://127.0.0.1:{proxy.server_port}"
    try:
        yield proxy, Remote(remote.uri, {**remote.options, "aws_endpoint": endpoint, **options})
    finally:
        proxy.closing.set()
        proxy.shutdown()
        proxy.server_close()


def keys(remote, folder):
    """The names of the objects in one folder of a table."""
    import boto3

    options = remote.options
    client = boto3.client(
        "s3",
        endpoint_url=options["aws_endpoint"],
        region_name=options["aws_region"],
        aws_access_key_id=options["aws_access_key_id"],
        aws_secret_access_key=options["aws_secret_access_key"],
    )
    bucket, table = remote.uri.removeprefix("s3://").split("/", 1)
    pages = client.get_paginator("list_objects_v2").paginate(
        Bucket=bucket, Prefix=f"{table}/{folder}/"
    )
    return {item["Key"].rsplit("/", 1)[1] for page in pages for item in page.get("Contents", [])}
