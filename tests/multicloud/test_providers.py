"""Providers other than AWS's: Kubernetes against a real API server, and a first contact with Azure's and Google's."""

import base64
import json
import ssl
import subprocess
import urllib.request

import pytest

from harness import build, environment, tools
from harness.cloud import free_port, wait_for
from harness.stack import Stack
from support import report

TOKEN = "canary-cluster-token"
CLUSTER = """
variable "host" {}
provider "kubernetes" {
  host     = var.host
  token    = "%s"
  insecure = true
}
resource "kubernetes_config_map_v1" "app" {
  metadata { name = "app" }
  data = { colour = "blue" }
}
resource "kubernetes_secret_v1" "app" {
  metadata { name = "app" }
  data = { key = "canary-stored" }
}
resource "kubernetes_service_v1" "app" {
  metadata { name = "app" }
  spec {
    selector = { app = "web" }
    port { port = 80 }
  }
}
resource "kubernetes_deployment_v1" "app" {
  wait_for_rollout = false
  metadata { name = "app" }
  spec {
    replicas = 2
    selector { match_labels = { app = "web" } }
    template {
      metadata { labels = { app = "web" } }
      spec {
        container {
          name  = "web"
          image = "web:1"
        }
      }
    }
  }
}
"""


@pytest.fixture(scope="module")
def kubernetes(cloud, tmp_path_factory):
    folder, (client, peer, port) = tmp_path_factory.mktemp("kubernetes"), (free_port() for _ in range(3))
    key, tokens, etcd = folder / "accounts.key", folder / "tokens.csv", f"http://127.0.0.1:{client}"
    subprocess.run(
        [tools.prefix("node") / "bin/openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True
    )
    tokens.write_text(f"{TOKEN},admin,1,system:masters\n")
    urls = [
        f"--listen-client-urls={etcd}",
        f"--advertise-client-urls={etcd}",
        f"--listen-peer-urls=http://127.0.0.1:{peer}",
    ]
    cloud.spawn("etcd", [tools.program("etcd"), f"--data-dir={folder}/etcd", *urls], {})
    flags = {
        "etcd-servers": etcd,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "secure-port": port,
        "cert-dir": folder,
        "token-auth-file": tokens,
        "service-account-issuer": "local",
        "service-account-key-file": key,
        "service-account-signing-key-file": key,
        "service-cluster-ip-range": "10.0.0.0/24",
    }
    cloud.spawn(
        "kube-apiserver", [tools.program("kube-apiserver"), *(f"--{name}={value}" for name, value in flags.items())], {}
    )

    def call(method, path, body=None):
        context = ssl.create_default_context(cafile=folder / "apiserver.crt")
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        )
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/merge-patch+json"}
        return opener.open(
            urllib.request.Request(call.host + path, body and json.dumps(body).encode(), headers, method=method)
        ).read()

    def is_ready():
        try:
            return call("GET", "/api/v1/namespaces/default")
        except OSError:
            return False

    call.host = f"https://127.0.0.1:{port}"
    wait_for("the API server", is_ready, 120, pause=0.5)
    return call


def scan(cloud, tmp_path, state, name, code, **provider):
    (tmp_path / "config.json").write_text(json.dumps({"providers": {f"hashicorp/{name}": provider}}))
    env = cloud.env | {"CLUSTER_TOKEN": TOKEN, "TFWARDEN_CONFIG": str(tmp_path / "config.json")}
    return report(env, "drift", "-", "--plugin-dir", tools.plugin_dir(name), stdin=json.dumps(state), code=code)


def stored(provider, type_name, attributes, schema_version=0):
    instances = [{"schema_version": schema_version, "attributes": attributes}]
    address = f'provider["registry.terraform.io/hashicorp/{provider}"]'
    return {"mode": "managed", "type": type_name, "name": "x", "provider": address, "instances": instances}


def test_kubernetes_is_silent_until_someone_changes_it(cloud, kubernetes, tmp_path):
    stack = (
        Stack(cloud, tmp_path, provider="kubernetes")
        .write(CLUSTER % TOKEN)
        .init()
        .apply(f"-var=host={kubernetes.host}")
    )
    state, core = json.loads(stack.state_file.read_text()), "/api/v1/namespaces/default"
    provider = {"settings": {"host": kubernetes.host, "insecure": True}, "secrets": {"token": "env:CLUSTER_TOKEN"}}
    deployment = "/apis/apps/v1/namespaces/default/deployments/app"
    kubernetes(
        "PATCH",
        f"{deployment}?fieldManager=controller",
        {"metadata": {"annotations": {"deployment.kubernetes.io/revision": "3"}}},
    )
    assert scan(cloud, tmp_path, state, "kubernetes", 0, **provider)["summary"]["checked"] == 4

    kubernetes("PATCH", f"{core}/configmaps/app", {"data": {"colour": "red"}})
    kubernetes("PATCH", deployment, {"spec": {"replicas": 5}})
    kubernetes("PATCH", f"{core}/secrets/app", {"data": {"key": base64.b64encode(b"canary-live").decode()}})
    kubernetes("DELETE", f"{core}/services/app")
    state["resources"] += [stored("vault", kind, {"id": "x"}) for kind in ("vault_mount", "vault_policy")]
    parsed = scan(cloud, tmp_path, state, "kubernetes", 2, **provider)
    assert {
        finding["address"]: [(change["path"], change["after"]) for change in finding["changes"]]
        for finding in parsed["findings"]
    } == {
        "kubernetes_config_map_v1.app": [("data.colour", "(sensitive)")],
        "kubernetes_deployment_v1.app": [("spec[0].replicas", "5")],
        "kubernetes_secret_v1.app": [("data", "(sensitive)")],
        "kubernetes_service_v1.app": [("id", None)],
        None: [],
    }
    assert len(parsed["findings"]) == 5 and parsed["summary"]["unchecked"] == 2 and "canary" not in json.dumps(parsed)
    misspelt = scan(cloud, tmp_path, state, "kubernetes", 3, settings={"hots": "x"})
    assert "no setting called hots" in misspelt["findings"][0]["message"]


@pytest.mark.parametrize(
    ("name", "resource"),
    [
        (
            "azurerm",
            stored(
                "azurerm",
                "azurerm_resource_group",
                {"id": "/subscriptions/0/resourceGroups/g", "name": "g", "location": "westeurope"},
            ),
        ),
        ("google", stored("google", "google_storage_bucket", {"id": "b", "name": "b", "location": "EU"})),
    ],
)
def test_other_clouds_providers_launch_give_their_schema_and_upgrade_an_object(cloud, name, resource):
    build.cargo("build", "--locked", "--workspace", "--examples", "--target", build.host())
    command = [build.for_this_machine() / "examples/upgrade", tools.plugin_dir(name)]
    state = json.dumps({"version": 4, "resources": [resource]})
    done = subprocess.run(
        command, input=state, env=environment.guarded(cloud.env), capture_output=True, text=True, check=True
    )
    upgraded, given = json.loads(done.stdout), resource["instances"][0]["attributes"]
    assert upgraded.items() >= given.items() and len(upgraded) > len(given)
