"""A folder served on loopback as Cloud Storage, S3, a web server and a VM's metadata server, with faults."""

import datetime
import email.utils
import http.server
import json
import socket
import ssl
import struct
import threading
import time
import urllib.parse
from xml.sax.saxutils import escape

BUCKET = "bucket"
PAGE = 2


class Store(http.server.ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, folder, certificate=None, address=("127.0.0.1", 0)):
        super().__init__(address, Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            certificate.configure_cert(context)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.folder = folder
        self.url = f"{'https' if certificate else 'http'}://{address[0]}:{self.server_port}"
        self.delay = 0.0
        self.faults = iter(())
        """What the next requests for data or listings meet: a status, or the name of a Handler's method."""
        self.moved_to = None
        """If set, the URL that every request is sent on to."""
        self.token = None
        """If set, the only one that is accepted, and the one that the metadata server gives."""
        self.token_life = 3600
        self.metadata_hangs = False
        self.token_requests = 0
        self.reads = []
        """(name, first, end) of each range that was asked for."""
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *exception):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """The daemon hangs up on faults."""

    def source(self, scheme, path, file_format="tfrecord", **keys):
        where = {"path": f"{scheme}://{BUCKET}/{path}", "endpoint": self.url, "credentials": "none"}
        return {
            "format": file_format,
            **({"path": f"{self.url}/web/{path}"} if scheme == "web" else where),
            **keys,
        }

    def bytes_read(self):
        return sum(end - first for _, first, end in self.reads)


def version(path):
    return str(path.stat().st_mtime_ns)


def stamp(path):
    return datetime.datetime.fromtimestamp(path.stat().st_mtime, datetime.timezone.utc).isoformat()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *message):
        pass

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        getattr(self, self.fault if isinstance(self.fault, str) else "whole")(body)

    def whole(self, body):
        self.wfile.write(body)

    ignore_range = whole

    def late(self, body):
        time.sleep(0.2)
        self.whole(body)

    def reset(self, body):
        self.wfile.write(body[: len(body) // 2])
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True

    def stall(self, body):
        self.wfile.write(body[: len(body) // 3])
        self.close_connection = True
        self.connection.recv(1)

    def do_GET(self):
        url = urllib.parse.urlsplit(self.path)
        path, query = urllib.parse.unquote(url.path), dict(urllib.parse.parse_qsl(url.query))
        self.fault = None
        if path.startswith("/computeMetadata/"):
            return self.give_token()
        time.sleep(self.server.delay)
        if self.server.moved_to:
            return self.answer(307, Location=self.server.moved_to + self.path)
        if self.server.token and self.headers["Authorization"] != f"Bearer {self.server.token}":
            return self.answer(401, f"{self.headers['Authorization']} is not valid".encode())
        self.fault = next(self.server.faults, None)
        if isinstance(self.fault, int):
            return self.answer(self.fault)
        is_gcs = path.startswith("/storage/v1/b/")
        bucket, _, name = path.removeprefix("/storage/v1/b")[1:].partition("/")
        if bucket not in (BUCKET, "web"):
            return self.answer(404, b"<Error><Code>NoSuchBucket</Code></Error>")
        name = name[2:] if is_gcs else name
        if name:
            return self.give_object(name, query.get("generation"))
        return self.give_listing(query, is_gcs)

    def do_PUT(self):
        url, self.fault = urllib.parse.urlsplit(self.path), None
        name = dict(urllib.parse.parse_qsl(url.query)).get("name") or url.path.removeprefix(f"/{BUCKET}/")
        (self.server.folder / name).write_bytes(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer(200)

    do_POST = do_PUT  # noqa: N815

    def give_token(self):
        self.server.token_requests += 1
        if self.server.metadata_hangs:
            self.server.closed.wait()
        token = {"access_token": self.server.token, "expires_in": self.server.token_life}
        self.answer(200 if self.headers["Metadata-Flavor"] == "Google" else 403, json.dumps(token).encode())

    def give_listing(self, query, is_gcs):
        folder = self.server.folder
        files = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
        after = query.get("pageToken") or query.get("continuation-token", "")
        names = [name for name in sorted(files) if name.startswith(query.get("prefix", "")) and name > after]
        token, page = names[PAGE - 1] if names[PAGE:] else "", [(name, files[name]) for name in names[:PAGE]]
        if is_gcs:
            items = [
                {
                    "name": name,
                    "size": str(path.stat().st_size),
                    "generation": version(path),
                    "timeCreated": stamp(path),
                }
                for name, path in page
            ]
            return self.answer(200, json.dumps({"items": items, "nextPageToken": token}).encode())
        contents = "".join(
            f"<Contents><Key>{escape(name)}</Key><Size>{path.stat().st_size}</Size>"
            f"<ETag>&quot;{version(path)}&quot;</ETag><LastModified>{stamp(path)}</LastModified></Contents>"
            for name, path in page
        )
        more = f"<NextContinuationToken>{escape(token)}</NextContinuationToken>"
        return self.answer(200, f"<ListBucketResult>{contents}{more}</ListBucketResult>".encode())

    def give_object(self, name, generation):
        path = self.server.folder / name
        if not path.is_file() or generation not in (None, version(path)):
            return self.answer(404)
        etag, size = f'"{version(path)}"', path.stat().st_size
        if self.headers.get("If-Match", etag) != etag:
            return self.answer(412)
        if self.fault == "ignore_range":
            return self.answer(200, path.read_bytes())
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        if first >= size:
            return self.answer(416)
        self.server.reads.append((name, first, last + 1))
        with path.open("rb") as file:
            file.seek(first)
            body = file.read(last + 1 - first)
        modified = email.utils.formatdate(path.stat().st_mtime, usegmt=True)
        return self.answer(
            206, body, ETag=etag, Last_Modified=modified, Content_Range=f"bytes {first}-{last}/{size}"
        )
