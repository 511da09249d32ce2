"""A folder served on loopback as Cloud Storage, S3, a web server and a VM's metadata server, with faults."""

import base64
import datetime
import email.utils
import http.server
import json
import os
import socket
import ssl
import struct
import threading
import time
import urllib.parse
from xml.sax.saxutils import escape

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
from cryptography.hazmat.primitives.hashes import SHA256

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
        self.hangs = False
        """While set, requests for data or listings get no answer."""
        self.faults = iter(())
        """What the next requests for data or listings meet: a status, or the name of a Handler's method."""
        self.moved_to = None
        """If set, the URL that every request is sent on to."""
        self.token = None
        """If set, the only one that is accepted, and the one that the metadata server gives."""
        self.token_life = 3600
        self.metadata_hangs = False
        self.metadata_delay = 0.0
        self.token_requests = 0
        self.public_key = None
        """Of the service account whose assertions /token accepts."""
        self.claims = None
        self.aws = None
        """If set, the botocore credentials and the region that every request must be signed with."""
        self.payer = None
        """If set, the project that must pay, or "requester" on S3."""
        self.listing_status = None
        """If set, the answer to every listing."""
        self.link_query = ""
        """What a redirect from here adds to the URL, or what a request here must end with."""
        self.limit_headers, self.limited_until = {}, 0.0
        """Until that monotonic time, every request gets a 429 with these headers."""
        self.requests = []
        """The headers of each GET, but those for a token."""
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

    def stand_in_for_the_clouds(self, monkeypatch):
        """No default address, and none of the user's keys, can then be reached."""
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name in ("GCE_METADATA_HOST", "STORAGE_EMULATOR_HOST", "AWS_ENDPOINT_URL"):
            monkeypatch.setenv(name, self.url)
        monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(self.folder.parent / "aws"))

    def bytes_read(self):
        return sum(end - first for _, first, end in self.reads)


def version(path):
    return str(path.stat().st_mtime_ns)


def stamp(path):
    return datetime.datetime.fromtimestamp(path.stat().st_mtime, datetime.timezone.utc).isoformat()


def description(name, path):
    return {
        "name": name,
        "size": str(path.stat().st_size),
        "generation": version(path),
        "timeCreated": stamp(path),
    }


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

    def is_signed(self):
        credentials, region = self.server.aws
        given = self.headers.get("Authorization", "")
        names = given.partition("SignedHeaders=")[2].partition(",")[0].split(";")
        needed = {"host", *(name.lower() for name in self.headers if name.lower().startswith("x-amz-"))}
        if not needed <= set(names) or self.headers["x-amz-security-token"] != credentials.token:
            return False
        # Like S3, it decodes the URL and escapes it again.
        url = urllib.parse.urlsplit(self.path)
        request = AWSRequest(
            self.command,
            self.server.url + urllib.parse.quote(urllib.parse.unquote(url.path)),
            {name: self.headers[name] for name in names},
            params=dict(urllib.parse.parse_qsl(url.query, keep_blank_values=True)),
        )
        request.context["timestamp"] = self.headers["x-amz-date"]
        signer = S3SigV4Auth(credentials, "s3", region)
        signature = signer.signature(
            signer.string_to_sign(request, signer.canonical_request(request)), request
        )
        return f"Credential={signer.scope(request)}," in given and given.endswith(f"Signature={signature}")

    def refusal(self, query):
        if self.server.aws and not self.is_signed():
            return 403, b"<Error><Code>SignatureDoesNotMatch</Code></Error>"
        if self.server.payer != query.get("userProject", self.headers["x-amz-request-payer"]):
            return (403, b"") if self.server.aws else (400, b"Bucket is a requester pays bucket")
        return None if self.path.endswith(self.server.link_query) else (403, b"")

    def do_GET(self):
        url = urllib.parse.urlsplit(self.path)
        path, query = urllib.parse.unquote(url.path), dict(urllib.parse.parse_qsl(url.query))
        self.fault = None
        if path.startswith("/computeMetadata/"):
            return self.give_token()
        time.sleep(self.server.delay)
        while self.server.hangs and not self.server.closed.wait(0.02):
            pass
        self.server.requests.append(self.headers)
        if time.monotonic() < self.server.limited_until:
            return self.answer(429, **self.server.limit_headers)
        if self.server.moved_to:
            return self.answer(307, Location=self.server.moved_to + self.path + self.server.link_query)
        if refusal := self.refusal(query):
            return self.answer(*refusal)
        if self.server.token and self.headers["Authorization"] != f"Bearer {self.server.token}":
            return self.answer(401, f"{self.headers['Authorization']} is not valid".encode())
        self.fault = next(self.server.faults, None)
        if isinstance(self.fault, int):
            return self.answer(self.fault)
        return self.give(path, query)

    def give(self, path, query):
        is_gcs = path.startswith("/storage/v1/b/")
        bucket, _, name = path.removeprefix("/storage/v1/b")[1:].partition("/")
        if bucket not in (BUCKET, "web"):
            return self.answer(404, b"<Error><Code>NoSuchBucket</Code></Error>")
        name = name[2:] if is_gcs else name
        if name and is_gcs and "alt" not in query and (self.server.folder / name).is_file():
            return self.answer(200, json.dumps(description(name, self.server.folder / name)).encode())
        if not name and self.server.listing_status:
            return self.answer(self.server.listing_status)
        if name:
            return self.give_object(name, query.get("generation"))
        return self.give_listing(query, is_gcs)

    def do_PUT(self):
        url, self.fault = urllib.parse.urlsplit(self.path), None
        query, body = (
            dict(urllib.parse.parse_qsl(url.query)),
            self.rfile.read(int(self.headers["Content-Length"])),
        )
        if url.path == "/token":
            return self.trade_assertion(dict(urllib.parse.parse_qsl(body.decode())))
        if refusal := self.refusal(query):
            return self.answer(*refusal)
        name = query.get("name") or urllib.parse.unquote(url.path).removeprefix(f"/{BUCKET}/")
        (self.server.folder / name).write_bytes(body)
        return self.answer(200)

    do_POST = do_PUT  # noqa: N815

    def trade_assertion(self, form):
        if not self.server.public_key or form["grant_type"] != "urn:ietf:params:oauth:grant-type:jwt-bearer":
            return self.answer(400, b'{"error": "invalid_grant"}')
        _, claims, signature = (
            base64.urlsafe_b64decode(part + "==") for part in form["assertion"].split(".")
        )
        self.server.public_key.verify(
            signature, form["assertion"].rpartition(".")[0].encode(), PKCS1v15(), SHA256()
        )
        self.server.claims = json.loads(claims)
        return self.answer(200, json.dumps({"access_token": self.server.token, "expires_in": 3600}).encode())

    def give_token(self):
        time.sleep(self.server.metadata_delay)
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
            items = [description(name, path) for name, path in page]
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
