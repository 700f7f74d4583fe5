"""A stand-in for Google Cloud Storage on loopback: the calls that gcsfs and TensorStore make."""

import itertools
import json
import os
import re
import threading
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

PORT = 7778
ADDRESS = f"http://127.0.0.1:{PORT}"
OBJECTS = {}  # By name: the content and its generation.
_UPLOADS, _GENERATIONS, _LOCK = {}, itertools.count(1), threading.Lock()


def serve():
    ThreadingHTTPServer.request_queue_size = 256
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
    server.handle_error = lambda *_: None  # Clients are killed.
    threading.Thread(target=server.serve_forever, daemon=True).start()


def direct_clients():
    """To the stand-in, so that they look for no credentials and no other host."""
    os.environ.update(
        STORAGE_EMULATOR_HOST=ADDRESS,
        TENSORSTORE_GCS_HTTP_URL=ADDRESS,
        TENSORSTORE_GCS_BACKEND="gcs",
        GOOGLE_AUTH_TOKEN_FOR_TESTING="none",
        GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT="false",
        no_proxy="127.0.0.1",
    )
    import fsspec.config
    from orbax.checkpoint._src.path import gcs_utils

    fsspec.config.conf["gcs"] = {"token": "anon", "endpoint_url": ADDRESS}
    gcs_utils.is_hierarchical_namespace_enabled = gcs_utils.is_zonal_bucket = lambda _: False


def described(name):
    content, generation = OBJECTS[name]
    return {
        "kind": "storage#object",
        "bucket": "bucket",
        "name": name,
        "size": str(len(content)),
        "generation": str(generation),
        "updated": "2027-01-01T00:00:00.000Z",
    }


def stored(name, content):
    OBJECTS[name] = content, next(_GENERATIONS)
    return described(name)


def listing(prefix, delimiter):
    names = sorted(name for name in OBJECTS if name.startswith(prefix))
    deeper = {name for name in names if delimiter and delimiter in name[len(prefix) :]}
    folders = {name[: name.index(delimiter, len(prefix)) + 1] for name in deeper}
    items = [described(name) for name in names if name not in deeper]
    return {"kind": "storage#objects", "items": items, "prefixes": sorted(folders)}


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def handle_call(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with _LOCK:
            status, reply, *headers = self.reply(url.path, dict(parse_qsl(url.query)), body)
        content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        for name, value in ("Content-Length", len(content)), *headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = handle_call

    def log_message(self, *_):
        pass

    def reply(self, path, query, body):
        missing = 404, {"error": {"code": 404, "message": "No such object"}}
        if not (
            found := re.fullmatch(r".*?/b/bucket/?(o)?(?:/([^/]+))?(?:/(\w+)/.*o/(.+))?", path)
        ):
            return missing
        name = unquote(found[2]) if found[2] else query.get("name")
        generation = str(OBJECTS.get(name, (b"", 0))[1])
        if query.get("ifGenerationMatch", generation) != generation:
            return missing if self.command == "GET" and name not in OBJECTS else (412, {})
        if path.startswith("/upload"):
            return self.upload(name, query, body)
        if not found[1]:
            return 200, {"kind": "storage#bucket", "name": "bucket"}
        if name is None:
            return 200, listing(query.get("prefix", ""), query.get("delimiter"))
        if name not in OBJECTS:
            return missing
        if query.get("ifGenerationNotMatch") == generation:
            return 304, b""
        if self.command == "DELETE":
            del OBJECTS[name]
            return 204, b""
        if found[3]:
            content, _ = OBJECTS.pop(name) if found[3] == "moveTo" else OBJECTS[name]
            copy = stored(unquote(found[4]), content)
            return 200, {"done": True, "resource": copy, **copy}
        return self.download(name) if query.get("alt") == "media" else (200, described(name))

    def download(self, name):
        content, generation = OBJECTS[name]
        headers = [("x-goog-generation", generation)]
        if not (wanted := re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))):
            return 200, content, *headers
        start = int(wanted[1]) if wanted[1] else max(len(content) - int(wanted[2]), 0)
        part = content[start : int(wanted[2]) + 1 if wanted[1] and wanted[2] else None]
        headers.append(("Content-Range", f"bytes {start}-{start + len(part) - 1}/{len(content)}"))
        return (206, part, *headers) if part else (416, {})

    def upload(self, name, query, body):
        if key := query.get("upload_id"):
            name, content = _UPLOADS[key]
            content += body
            if self.headers["Content-Range"].endswith("*"):
                return 308, b"", ("Range", f"bytes=0-{len(content) - 1}")
            return 200, stored(name, bytes(content))
        if query["uploadType"] == "resumable":
            _UPLOADS[key := str(next(_GENERATIONS))] = name or json.loads(body)["name"], bytearray()
            place = f"{ADDRESS}/upload/storage/v1/b/bucket/o?uploadType=resumable&upload_id={key}"
            return 200, {}, ("Location", place)
        if query["uploadType"] == "multipart":
            head = f"Content-Type: {self.headers['Content-Type']}\n\n".encode()
            about, body = (
                p.get_payload(decode=True)
                for p in message_from_bytes(head + body).walk()
                if not p.is_multipart()
            )
            name = json.loads(about)["name"]
        return 200, stored(name, body)
