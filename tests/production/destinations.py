"""Teams, PagerDuty and a webhook's receiver on loopback. Each refuses what its service documents that it would."""

import base64
import json
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

ROUTING_KEY = "canary" + "0" * 26
SECRET = "whsec_" + base64.b64encode(b"canary, and at least 24 bytes").decode()


class Destinations(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.got, self.times, self.pages, self.refused = defaultdict(list), defaultdict(list), {}, []
        # By service, the status that it answers everything with.
        self.down = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)

    def having(self, service, text):
        return [message for message in self.got[service] if text in json.dumps(message)]

    def count(self, service, most, seconds):
        self.times[service].append(time.monotonic())
        assert sum(at > time.monotonic() - seconds for at in self.times[service]) <= most

    def teams(self, body, headers):
        self.count("teams", 25, 300)
        message = json.loads(body)
        [card] = message["attachments"]
        assert len(body) <= 28_000 and "Authorization" not in headers and message["type"] == "message"
        assert card["contentType"] == "application/vnd.microsoft.card.adaptive" and card["contentUrl"] is None
        # A text block would be read as Markdown.
        assert float(card["content"]["version"]) <= 1.5 and b'"TextBlock"' not in body
        return message

    def pagerduty(self, body, _):
        self.count("pagerduty", 120, 60)
        event = json.loads(body)
        assert len(body) <= 512_000 and event["routing_key"] == ROUTING_KEY and 0 < len(event["dedup_key"]) <= 255
        if event["event_action"] == "trigger":
            payload = event["payload"]
            assert 0 < len(payload["summary"].encode()) <= 1024 and payload["source"]
            assert payload["severity"] in ("critical", "error", "warning", "info")
            self.pages[event["dedup_key"]] = payload
        else:
            assert event["event_action"] == "resolve"
            self.pages.pop(event["dedup_key"], None)
        return event

    def webhook(self, body, headers):
        assert len(body) < 20_000 and "." not in headers["webhook-id"]
        message = Webhook(SECRET).verify(body, dict(headers))
        assert message.keys() == {"type", "timestamp", "data"}
        return message


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        service, body = self.path.split("/")[1], self.rfile.read(int(self.headers["Content-Length"]))
        status = self.server.down.get(service, 202)
        try:
            assert self.headers["User-Agent"].startswith("tfwarden/") and "json" in self.headers["Content-Type"]
            if status == 202:
                self.server.got[service].append(getattr(self.server, service)(body, self.headers))
        except Exception as error:
            self.server.refused.append((service, repr(error), body[:300]))
            status = 400
        self.send_response(status)
        self.send_header("Content-Length", "0")
        if status == 429:
            self.send_header("Retry-After", "120")
        self.end_headers()

    def log_message(self, *_):
        pass
