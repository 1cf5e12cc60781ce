"""A loopback stand-in for the Hugging Face hub, with ClimbMix's twelve shards."""

import json
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow
import pyarrow.parquet

NAMES = [f"shard_{number:05d}.parquet" for number in [*range(10), 6542, 6541]]


def shard(texts):
    sink = pyarrow.BufferOutputStream()
    pyarrow.parquet.write_table(pyarrow.table({"text": texts}), sink, row_group_size=1024, compression="zstd")
    return sink.getvalue().to_pybytes()


def shards_of(texts, each=100):
    return {name: shard(texts[each * position : each * (position + 1)]) for position, name in enumerate(NAMES)}


class Hub(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, shards):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.shards = shards
        self.downloads = []
        self.token = None  # if set, it refuses all others
        self.refusal = 403
        self.claimed_size = None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        hub = self.server
        data = hub.shards.get(self.path.partition("/resolve/main/")[2], b"")
        status = 200 if data else 404
        if hub.token and self.headers.get("authorization") != f"Bearer {hub.token}":
            status, data = hub.refusal, b""
        self.send_response(status)
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", f'"{sha256(data).hexdigest()}"')
        self.send_header("Content-Length", str(hub.claimed_size or len(data)))
        self.send_header("Retry-After", "0")
        self.end_headers()
        return data

    def list_files(self):
        folder = self.path.partition("/tree/main")[2].partition("?")[0].strip("/")
        files = {name: data for name, data in self.server.shards.items() if name.startswith(folder)}
        body = json.dumps(
            [{"type": "file", "path": name, "size": len(data), "oid": "0"} for name, data in files.items()]
        )
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self):
        if "/tree/main" in self.path:
            self.list_files()
        elif data := self.do_HEAD():
            self.server.downloads.append(self.path)
            self.wfile.write(data)
