"""Each backend behind one interface, writing and locking as Terraform does there."""

import base64
import json
import sys
from contextlib import suppress

from azure.core.exceptions import ResourceExistsError
from azure.storage.blob import BlobServiceClient

from harness.cloud import free_port, is_listening, wait_for

AZURE_KEY = base64.b64encode(b"a key only for the emulator").decode()


def relayed(cloud, port):
    """A relay of its own in front of another server, for injecting faults."""
    front = free_port()
    cloud.spawn(f"relay-{front}", [sys.executable, "-m", "harness.relay", str(front), str(port), cloud.partition], {})
    wait_for("the server", lambda: is_listening(front) and is_listening(port))
    return f"http://127.0.0.1:{front}"


class S3Store:
    deleting = "s3:DELETE"
    in_workspace = "env:/blue/{}.tfstate"

    def __init__(self, cloud, bucket):
        self.bucket, self.env, self.relay, self.url = bucket, cloud.env, cloud.endpoint, bucket.url
        self.put = bucket.put

    def lock(self, key, record):
        self.bucket.put(f"{key}.tflock", record)


class GcsStore:
    deleting = "unsigned:DELETE"
    in_workspace = "{}/blue.tfstate"

    def __init__(self, cloud, server):
        self.server, self.relay = server, relayed(cloud, server.server_port)
        self.env = cloud.env | {"STORAGE_EMULATOR_HOST": self.relay}

    def url(self, key=""):
        return f"gs://states/{key}"

    def put(self, key, body):
        self.server.put(key, body.encode())

    def lock(self, key, record):
        self.put(key.removesuffix(".tfstate") + ".tflock", record)


class AzureStore:
    deleting = "unsigned:PUT"
    in_workspace = "{}.tfstateenv:blue"

    def __init__(self, cloud, port):
        self.relay = relayed(cloud, port)
        connection = (
            "DefaultEndpointsProtocol=http;AccountName=local;AccountKey=" + AZURE_KEY + ";BlobEndpoint={}/local"
        )
        self.connection = connection.format(self.relay)
        self.env = cloud.env | {"AZURE_STORAGE_CONNECTION_STRING": self.connection}
        service = BlobServiceClient.from_connection_string(
            connection.format(f"http://127.0.0.1:{port}"), use_env_settings=False
        )
        self.container = service.create_container("states")

    def url(self, key=""):
        return f"az://states/{key}"

    def put(self, key, body):
        """As the backend does with `snapshot = true`."""
        blob = self.container.get_blob_client(key)
        if blob.exists():
            blob.create_snapshot()
        blob.upload_blob(body, overwrite=True, metadata={"team": "web"})

    def lock(self, key, record):
        blob = self.container.get_blob_client(key)
        lease_id = json.loads(record)["ID"] if record.endswith("}") else None
        with suppress(ResourceExistsError):
            if (held := blob.get_blob_properties().metadata.get("Terraformlockid")) is not None:
                blob.acquire_lease(lease_id=json.loads(base64.b64decode(held))["ID"]).release()
        lease = blob.acquire_lease(lease_id=lease_id)
        if lease_id:
            blob.set_blob_metadata(
                {"team": "web", "Terraformlockid": base64.b64encode(record.encode()).decode()}, lease=lease
            )


class LocalStore:
    in_workspace = "{}/terraform.tfstate.d/blue/terraform.tfstate"

    def __init__(self, cloud, folder):
        self.folder, self.env = folder, cloud.env

    def url(self, key=""):
        return str(self.folder / key)

    def put(self, key, body):
        path = self.folder / key
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists():
            path.replace(f"{path}.backup")
        path.write_text(body)

    def lock(self, key, record):
        path = self.folder / key
        path.with_name(f".{path.name}.lock.info").write_text(record)
