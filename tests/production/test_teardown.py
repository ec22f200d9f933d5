"""Runs last, and ends the deployment."""


def test_a_careless_destroy_leaves_the_backend_whole(team):
    stack, bucket = team.deployment.stack, {"Bucket": team.deployment.bucket}
    (stack.folder / "backend.tf").unlink(missing_ok=True)
    stack.init("-migrate-state", "-force-copy")

    refused = stack.attempt("destroy", "-auto-approve", "-parallelism=30")
    assert refused.returncode == 1 and "protected" in refused.stderr
    assert team.s3.get_bucket_versioning(**bucket)["Status"] == "Enabled"
    assert all(sid in team.s3.get_bucket_policy(**bucket)["Policy"] for sid in ("TlsOnly", "KeepBucket"))
    assert all(team.s3.get_public_access_block(**bucket)["PublicAccessBlockConfiguration"].values())
    key = team.cloud.client("kms").describe_key(KeyId=team.deployment.outputs["kms_key_arn"])["KeyMetadata"]
    assert key["KeyState"] == "Enabled"
