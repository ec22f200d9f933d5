"""What the emulator can't show, on scripted loopback servers: TLS, a bucket in another region, and Azure's refusals."""

import contextlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from harness import environment
from harness.deployment import tfwarden
from registry import STATE, VERSION
from support import state


@contextlib.contextmanager
def answering(status, body="", headers=None, authority=None):
    """Yields a URL that gives one answer to everything, and the user agents that have asked."""
    agents = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            agents.append(self.headers["User-Agent"])
            self.send_response(status)
            for name, value in ((headers or {}) | {"Content-Length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if authority:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            authority.issue_cert("127.0.0.1").configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http{'s' if authority else ''}://127.0.0.1:{server.server_port}", agents
        finally:
            server.shutdown()


@pytest.fixture
def run(tmp_path):
    config = {"backends": [{"url": "s3://b", "region": "us-east-1"}]}

    def run(url, *arguments, **variables):
        (tmp_path / "config.json").write_text(
            json.dumps(config | {"providers": {"hashicorp/random": {"version": VERSION, "mirror": url}}})
        )
        env = environment.isolated(url) | {"XDG_CACHE_HOME": str(tmp_path), "HOME": str(tmp_path)} | variables
        return tfwarden(env, *arguments, "--config", "config.json", stdin=STATE, cwd=tmp_path)

    return run


@pytest.mark.parametrize("variable", ["AWS_CA_BUNDLE", "SSL_CERT_FILE"])
def test_both_clients_speak_tls_and_trust_a_private_authority_only_when_told(run, tmp_path, variable):
    authority, bundle = trustme.CA(), tmp_path / "ca.pem"
    bundle.write_bytes(authority.cert_pem.bytes().replace(b"\n", b"\r\n"))
    with answering(200, state(1), authority=authority) as (url, agents):
        for command in (["inspect", "s3://b/k"], ["drift", "-"]):
            assert run(url, *command).returncode == 1 and agents == []
        assert run(url, "inspect", "s3://b/k", **{variable: str(bundle)}).returncode == 0
        run(url, "drift", "-", **{variable: str(bundle)})
        assert agents[-1].startswith("tfwarden/")


def test_a_bundle_that_holds_no_certificate_is_named(run, tmp_path):
    (tmp_path / "empty.pem").write_text("nothing")
    done = run("http://127.0.0.1:9", "inspect", "s3://b/k", AWS_CA_BUNDLE="empty.pem")
    assert done.returncode == 1 and "AWS_CA_BUNDLE, empty.pem, can't be used" in done.stderr


def test_a_bucket_in_another_region_is_named_with_its_setting(run):
    with answering(301, "<Error><Code>PermanentRedirect</Code></Error>", {"x-amz-bucket-region": "eu-west-1"}) as (
        url,
        _,
    ):
        assert "the bucket is in eu-west-1; set that as its region" in run(url, "locks", "s3://b").stderr


def test_an_azure_account_with_a_hierarchical_namespace_is_said_to_have_no_history(run):
    with answering(409, "<Error/>", {"x-ms-error-code": "FeatureNotYetSupportedForHierarchicalNamespaceAccounts"}) as (
        url,
        _,
    ):
        account = f"AccountName=a;AccountKey=a2V5;BlobEndpoint={url}/a"
        done = run(url, "history", "az://states/k", AZURE_STORAGE_CONNECTION_STRING=account)
    assert done.returncode == 1 and "no history to judge or restore" in done.stderr
