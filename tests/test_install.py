"""Getting a provider: from a registry, a mirror, or what `terraform init` installed."""

import hashlib
import json
import re
import shutil

import pytest

from harness import tools
from harness.deployment import tfwarden
from harness.stack import Stack
from registry import STATE, VERSION, Registry, zipped
from support import report


@pytest.fixture
def own_registry():
    with Registry() as registry:
        yield registry


def scan(cloud, folder, **provider):
    (folder / "config.json").write_text(json.dumps({"providers": {"hashicorp/random": provider}}))
    env = cloud.env | {"XDG_CACHE_HOME": str(folder / "cache"), "HOME": str(folder)}
    return tfwarden(env, "drift", "-", "--config", "config.json", stdin=STATE, cwd=folder)


def test_a_signed_provider_is_downloaded_once_despite_an_interrupted_install(cloud, tmp_path, own_registry):
    home = (
        tmp_path / "cache/tfwarden/providers/registry.terraform.io/hashicorp/random" / VERSION / own_registry.platform
    )
    for leftover in (home, tmp_path / "cache/tfwarden/.partial1"):
        leftover.mkdir(parents=True)
    (leftover / own_registry.binary.name).write_text("half")
    for _ in range(2):
        assert "1 checked" in scan(cloud, tmp_path, version=VERSION, registry=own_registry.url + "/").stdout
    assert own_registry.downloads == 1


@pytest.mark.parametrize("tampering", ["zip", "zip and checksums", "no keys"])
def test_a_tampered_provider_is_never_unpacked(cloud, tmp_path, own_registry, tampering):
    if tampering == "no keys":
        own_registry.release["signing_keys"] = {}
    else:
        own_registry.files["/random.zip"] = zipped(own_registry.binary, b"extra")
        own_registry.release["shasum"] = hashlib.sha256(own_registry.files["/random.zip"]).hexdigest()
    if tampering == "zip and checksums":
        own_registry.files["/sums"] = f"{own_registry.release['shasum']}  random.zip\n".encode()
    done = scan(cloud, tmp_path, version=VERSION, registry=own_registry.url)
    assert done.returncode == 1 and ("does not match" if tampering == "zip" else "not signed") in done.stderr
    assert not list(tmp_path.glob("**/terraform-provider-*"))


def test_a_mirror_is_checked_by_terraforms_own_hash_and_init_needs_no_flag(cloud, tmp_path, own_registry):
    project = Stack(cloud, tmp_path / "project", provider="random").as_installed()
    project.write('resource "random_pet" "pet" {}').init()
    assert "1 checked" in scan(cloud, project.folder).stdout
    for hashes, code in [
        ([], 1),
        (["h1:wrong"], 1),
        (re.findall(r'"(h1:.*)"', (project.folder / ".terraform.lock.hcl").read_text()), 0),
    ]:
        own_registry.mirror(hashes)
        assert scan(cloud, tmp_path, version=VERSION, mirror=own_registry.url + "/mirror").returncode == code


def test_a_state_cannot_choose_what_runs(cloud):
    parsed = report(cloud.env, "drift", "-", "--plugin-dir", tools.plugin_dir("random"), stdin=STATE, code=0)
    assert (parsed["summary"]["checked"], parsed["summary"]["skipped"]) == (0, 1)


def test_the_function_keeps_what_it_verified_in_our_bucket(deployment, registry):
    deployment.cloud.client("s3").put_object(Bucket=deployment.bucket, Key="pets", Body=STATE)
    assert report(deployment.env, "scan", deployment.url("pets"), "--wait", code=0)["summary"]["checked"] == 1
    shutil.rmtree(deployment.cloud.folder / "tmp/tfwarden/providers")
    deployment.restart("drift-scan")
    assert report(deployment.env, "scan", deployment.url("pets"), "--wait", code=0)["summary"]["checked"] == 1
    assert registry.downloads == 1


@pytest.mark.parametrize("answer", ["[]", '{"archives": []}', '{"archives": {"linux_amd64": 7}}', "null"])
def test_a_mirror_that_answers_nonsense_is_an_error(cloud, tmp_path, own_registry, answer):
    own_registry.mirror([])
    [index] = [path for path in own_registry.files if path.endswith(f"{VERSION}.json") and "mirror" in path]
    own_registry.files[index] = answer.encode()
    done = scan(cloud, tmp_path, version=VERSION, mirror=own_registry.url + "/mirror")
    assert done.returncode == 1 and "not what a registry or mirror answers" in done.stderr
