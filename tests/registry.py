"""A provider registry and a network mirror on loopback, serving the real `random` provider."""

import hashlib
import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pysequoia

from harness import tools

VERSION = "3.7.2"
STATE = json.dumps(
    {
        "version": 4,
        "resources": [
            {
                "mode": "managed",
                "type": "random_pet",
                "name": "pet",
                "provider": 'provider["registry.terraform.io/hashicorp/random"]',
                "instances": [{"attributes": {"id": "calm-otter", "length": 2, "separator": "-"}}],
            }
        ],
    }
)


def zipped(binary, extra=b""):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(binary.name, binary.read_bytes() + extra)
    return buffer.getvalue()


class Registry(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.downloads = f"http://127.0.0.1:{self.server_port}", 0
        [self.binary] = tools.plugin_dir("random").glob("**/terraform-provider-random*")
        self.platform, archive = self.binary.parent.name, zipped(self.binary)
        digest, key = hashlib.sha256(archive).hexdigest(), pysequoia.Tsk.generate("releases@example.com")
        sums = f"{'0' * 64}  other.zip\n{digest}  random.zip\n".encode()
        self.release = {
            "filename": "random.zip",
            "download_url": "/random.zip",
            "shasum": digest,
            "shasums_url": "/sums",
            "shasums_signature_url": "/sums.sig",
            "signing_keys": {"gpg_public_keys": [{"ascii_armor": str(key.extract_certificate())}]},
        }
        self.files = {
            "/.well-known/terraform.json": {"providers.v1": "/v1/providers/"},
            f"/v1/providers/hashicorp/random/{VERSION}/download/{self.platform.replace('_', '/')}": self.release,
            "/random.zip": archive,
            "/sums": sums,
            "/sums.sig": pysequoia.sign(key.signer(), sums, mode=pysequoia.SignatureMode.DETACHED, armor=False),
        }
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def mirror(self, hashes):
        archives = {self.platform: {"url": "../../../../random.zip", "hashes": hashes}}
        self.files[f"/mirror/registry.terraform.io/hashicorp/random/{VERSION}.json"] = {"archives": archives}

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.server.files.get(self.path)
        self.server.downloads += self.path.endswith(".zip")
        self.send_response(404 if body is None else 200)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass
