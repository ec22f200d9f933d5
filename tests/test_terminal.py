"""The CLI on a person's machine: profiles, SSO, colour and completions."""

import hashlib
import json
import os
import pty
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import build, environment
from harness.deployment import tfwarden
from support import drift, kinds, state, state_of

# The emulator takes a key of 12 digits to be that account's.
ACCOUNT = "333333333333"
PROFILES = f"""
[profile keys]
region = eu-west-1
aws_access_key_id = {ACCOUNT}
aws_secret_access_key = test
[profile process]
region = eu-west-1
credential_process = echo '{{"Version": 1, "AccessKeyId": "{ACCOUNT}", "SecretAccessKey": "test"}}'
[profile role]
region = eu-west-1
role_arn = arn:aws:iam::{ACCOUNT}:role/on-call
source_profile = keys
[profile sso]
region = eu-west-1
sso_session = company
sso_account_id = {ACCOUNT}
sso_role_name = OnCall
[sso-session company]
sso_start_url = https://company.example.com/start
sso_region = eu-west-1
"""


class Portal(BaseHTTPRequestHandler):
    """IAM Identity Center's GetRoleCredentials."""

    def do_GET(self):
        allowed = self.headers["x-amz-sso_bearer_token"] == "logged-in" and f"account_id={ACCOUNT}" in self.path
        keys = {"accessKeyId": ACCOUNT, "secretAccessKey": "test", "sessionToken": ""}
        self.send_response(200 if allowed else 401)
        self.end_headers()
        self.wfile.write(
            json.dumps({"roleCredentials": keys | {"expiration": int(time.time() + 3600) * 1000}}).encode()
        )

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def home(cloud, tmp_path_factory):
    """Holds the profiles, and a state whose log group only that account has, in the profiles' region."""
    folder, theirs = tmp_path_factory.mktemp("home"), cloud.env | {"AWS_ACCESS_KEY_ID": ACCOUNT}
    (folder / "config").write_text(PROFILES)
    (folder / "state").write_text(state_of("aws_cloudwatch_log_group", id="theirs", name="theirs"))
    cloud.client("logs", "eu-west-1", theirs).create_log_group(logGroupName="theirs")
    iam, allow = cloud.client("iam", env=theirs), {"Effect": "Allow", "Action": "*"}
    trust = {"Statement": [allow | {"Action": "sts:AssumeRole", "Principal": {"AWS": "*"}}]}
    iam.create_role(RoleName="on-call", AssumeRolePolicyDocument=json.dumps(trust))
    rights = {"Version": "2012-10-17", "Statement": [allow | {"Resource": "*"}]}
    iam.put_role_policy(RoleName="on-call", PolicyName="all", PolicyDocument=json.dumps(rights))
    return folder


@pytest.fixture
def env(cloud, home):
    with ThreadingHTTPServer(("127.0.0.1", 0), Portal) as portal:
        threading.Thread(target=portal.serve_forever, daemon=True).start()
        yield {name: value for name, value in cloud.env.items() if "REGION" not in name} | {
            "HOME": str(home),
            "AWS_CONFIG_FILE": str(home / "config"),
            "AWS_ENDPOINT_URL_SSO": f"http://127.0.0.1:{portal.server_port}",
        }
        portal.shutdown()


def log_in(home, until):
    token = home / ".aws/sso/cache" / f"{hashlib.sha1(b'company').hexdigest()}.json"
    token.parent.mkdir(parents=True, exist_ok=True)
    token.write_text(json.dumps({"accessToken": "logged-in", "expiresAt": until}))


@pytest.mark.parametrize("profile", ["keys", "process", "role", "sso"])
def test_a_named_profile_wins_over_the_environments_keys_and_reaches_the_provider(env, home, profile):
    log_in(home, until="2999-01-01T00:00:00Z")
    assert drift(env, home / "state", "--profile", profile, code=0)["summary"]["checked"] == 1


def test_aws_profile_works_where_the_environment_has_no_keys(env, home):
    assert kinds(drift(env, home / "state", code=3)) == ["unchecked"]
    drift(env | {"AWS_PROFILE": "keys", "AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, home / "state", code=0)


@pytest.mark.parametrize(("profile", "cure"), [("sso", "aws sso login"), ("misspelt", "misspelt")])
def test_a_profile_that_cannot_be_used_says_why(env, home, profile, cure):
    log_in(home, until="2020-01-01T00:00:00Z")
    done = tfwarden(env, "history", "s3://bucket/key", "--profile", profile)
    assert done.returncode == 1 and cure in done.stderr and done.stderr.count("\n") == 1, done.stderr


@pytest.mark.parametrize(("setting", "coloured"), [({}, True), ({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False)])
@pytest.mark.parametrize("arguments", [["check", "2", "1"], ["--help"]])
def test_a_terminal_gets_colour_unless_it_is_refused(cloud, tmp_path, setting, coloured, arguments):
    for serial in (1, 2):
        (tmp_path / str(serial)).write_text(state(serial))
    ours, theirs = pty.openpty()
    env = environment.guarded(cloud.env | {"TERM": "xterm"} | setting)
    subprocess.run([build.for_this_machine() / "tfwarden", *arguments], env=env, cwd=tmp_path, stdout=theirs)
    shown = os.read(ours, 4096)
    os.close(ours), os.close(theirs)
    assert (b"\x1b[" in shown) == coloured


def test_bash_completes_commands_and_flags(cloud):
    script = tfwarden(cloud.env, "completions", "bash").stdout

    def completed(*words):
        ask = f"COMP_WORDS=(tfwarden {' '.join(words)}); COMP_CWORD={len(words)}; _tfwarden tfwarden {words[-1]} x"
        command = ["bash", "-c", f'source /dev/stdin; {ask}; echo "${{COMPREPLY[@]}}"']
        return subprocess.run(command, input=script, env=cloud.env, text=True, capture_output=True).stdout.split()

    assert completed("rest") == ["restore"] and completed("reap", "--old") == ["--older-than"]
