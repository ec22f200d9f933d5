"""A versioned bucket that speaks as much of Cloud Storage's JSON API as Terraform and tfwarden use.

No emulator honours generation preconditions, so this is written from the API's reference.
"""

import email
import itertools
import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

PAGE = 2


class Gcs(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.objects, self.generations, self.guard = [], itertools.count(1_700_000_000_000_000), threading.RLock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def find(self, name, generation=None):
        named = (one for one in self.objects if one["name"] == name)
        return next(
            (one for one in named if (one["generation"] == generation if generation else "timeDeleted" not in one)),
            None,
        )

    def delete(self, name):
        if live := self.find(name):
            live["timeDeleted"] = datetime.now(UTC).isoformat()

    def put(self, name, body):
        with self.guard:
            self.delete(name)
            facts = {
                "generation": str(next(self.generations)),
                "size": str(len(body)),
                "timeCreated": datetime.now(UTC).isoformat(),
            }
            self.objects.append({"name": name, "bucket": "states", "body": body} | facts)
            return self.objects[-1]


def resource(stored):
    return {name: value for name, value in stored.items() if name != "body"}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self, body):
        url, store = urlsplit(self.path), self.server
        query = dict(parse_qsl(url.query))
        # Google's client downloads from /BUCKET/NAME.
        api = "/b/states/o" in url.path
        name = unquote(url.path.split("/b/states/o/" if api else "/states/", 1)[-1])
        if not api and not url.path.startswith("/states/"):
            return 404, {}
        if self.command == "GET" and url.path.endswith("/b/states/o"):
            wanted = [
                o
                for o in store.objects
                if o["name"].startswith(query.get("prefix", ""))
                and (query.get("versions") == "true" or "timeDeleted" not in o)
            ]
            start, wanted = int(query.get("pageToken", 0)), sorted(wanted, key=lambda one: one["name"])
            more = {"nextPageToken": str(start + PAGE)} if start + PAGE < len(wanted) else {}
            return 200, {"items": [resource(one) for one in wanted[start : start + PAGE]]} | more
        if self.command == "POST":
            name = query["name"]
            if query["uploadType"] == "multipart":
                message = email.message_from_bytes(
                    f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode() + body
                )
                body = message.get_payload(1).get_payload(decode=True)
        found = store.find(name, query.get("generation"))
        if not found and self.command != "POST":
            return 404, {}
        if query.get("ifGenerationMatch") not in (None, found["generation"] if found else "0"):
            return 412, {"error": {"code": 412, "message": "conditionNotMet"}}
        if self.command == "POST":
            return 200, resource(store.put(name, body))
        if self.command == "DELETE":
            store.delete(name)
            return 204, b""
        return 200, found["body"] if query.get("alt") == "media" or not api else resource(found)

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def serve(self):
        received = self.read_body()
        with self.server.guard:
            status, answer = self.answer(received)
        body = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_DELETE = serve

    def log_message(self, *_):
        pass
