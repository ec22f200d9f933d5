//! What to say of an object that was deleted with its data: what goes with it, and the best way back.

use jiff::Timestamp;
use serde_json::{Value, json};
use tfstate::Object;
use tfstate::value::values_at;

use super::children::ChildQuery;
use crate::compare::{links_of, names_of};
use crate::config::StateSettings;
use crate::finding::Related;
use crate::object::is_setting;
use crate::resource_types::{Method, contents_of};
use crate::steps::{NextStep, Tool, command};
use crate::{Finding, Span};

/// What the cloud still has of a deleted object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Remains {
    /// The deletion can be cancelled until then.
    Scheduled(Timestamp),
    Snapshot {
        id: String,
        taken: Option<Timestamp>,
    },
    #[default]
    Nothing,
    /// It could not be asked.
    Unknown,
}

#[derive(Clone, Debug, Default)]
pub struct Loss {
    pub remains: Remains,
    /// The addresses of its settings, which went with it.
    pub settings: Vec<String>,
    pub dependants: Vec<Related>,
}

/// Whether `child` only configures `parent`, and so goes when that does.
pub fn is_setting_of(child: &Object, parent: &Object) -> bool {
    let own = child.attributes.value();
    let of_parent = parent.attributes.value();
    let names = names_of(&of_parent);
    let service = |object: &Object| crate::resource_types::service(object.type_name(), None).to_string();
    let mut links =
        links_of(child.type_name(), &own).into_iter().chain(own["id"].as_str()).chain(own["bucket"].as_str());
    let is_an_alias = own["target_key_id"].as_str().is_some_and(|key| names.contains(key));
    let is_a_part = is_setting(child.type_name(), &own) || contents_of(child.type_name(), &own).is_none();
    child.address != parent.address
        && service(child) == service(parent)
        && is_a_part
        && (is_an_alias || links.any(|link| names.contains(link)))
}

/// The data source that finds what remains of a type. `None` if there is none.
pub fn query_for_remains(type_name: &str, stored: &Value) -> Option<ChildQuery> {
    let (source, arguments) = match type_name {
        "aws_kms_key" | "aws_kms_replica_key" | "aws_kms_external_key" => {
            ("aws_kms_key", json!({"key_id": stored["id"]}))
        }
        "aws_db_instance" => {
            ("aws_db_snapshot", json!({"db_instance_identifier": stored["identifier"], "most_recent": true}))
        }
        "aws_rds_cluster" => (
            "aws_db_cluster_snapshot",
            json!({"db_cluster_identifier": stored["cluster_identifier"], "most_recent": true}),
        ),
        "aws_ebs_volume" => (
            "aws_ebs_snapshot",
            json!({"filter": [{"name": "volume-id", "values": [stored["id"]]}], "most_recent": true}),
        ),
        "aws_dynamodb_table" => ("aws_dynamodb_backups", json!({"table_name": stored["name"], "backup_type": "ALL"})),
        _ => return None,
    };
    Some(ChildQuery::new(Method::Data, source, arguments.as_object()?.clone()))
}

impl Remains {
    /// From the answer to that query.
    pub fn in_answer(answer: &Value) -> Self {
        let time = |object: &Value, names: &[&str]| names.iter().find_map(|name| object[name].as_str()?.parse().ok());
        let snapshot = |one: &Value| {
            let ids = ["db_snapshot_identifier", "db_cluster_snapshot_identifier", "snapshot_id", "backup_arn"];
            let id = ids.iter().find_map(|name| one[name].as_str())?.to_string();
            Some((time(one, &["snapshot_create_time", "start_time", "backup_creation_date_time"]), id))
        };
        let newest = values_at(answer, "backup_summaries").into_iter().chain([answer]).filter_map(snapshot).max();
        match (time(answer, &["deletion_date"]), newest) {
            (Some(deadline), _) => Remains::Scheduled(deadline),
            (_, Some((taken, id))) => Remains::Snapshot { id, taken },
            _ => Remains::Nothing,
        }
    }

    /// Secrets Manager gives either the deadline or the time of the request, after which it waits at least a week.
    pub fn of_a_secret(deleted: Timestamp, now: Timestamp) -> Self {
        Remains::Scheduled(if deleted > now { deleted } else { Span::hours(7 * 24).after(deleted) })
    }
}

fn aws(words: &[&str], region: &str) -> String {
    format!("aws {} --region {}", command(words), command(&[region]))
}

fn cancel(type_name: &str, id: &str, region: &str) -> String {
    match type_name {
        "aws_secretsmanager_secret" => aws(&["secretsmanager", "restore-secret", "--secret-id", id], region),
        // A key comes back disabled.
        _ => ["cancel-key-deletion", "enable-key"].map(|call| aws(&["kms", call, "--key-id", id], region)).join(" && "),
    }
}

fn restore(type_name: &str, stored: &Value, snapshot: &str, region: &str) -> String {
    let (call, arguments): ([&str; 3], &[(&str, &str)]) = match type_name {
        "aws_db_instance" => (
            ["rds", "restore-db-instance-from-db-snapshot", "--db-snapshot-identifier"],
            &[
                ("--db-instance-identifier", "identifier"),
                ("--db-instance-class", "instance_class"),
                ("--db-subnet-group-name", "db_subnet_group_name"),
                ("--vpc-security-group-ids", "vpc_security_group_ids"),
            ],
        ),
        "aws_rds_cluster" => (
            ["rds", "restore-db-cluster-from-snapshot", "--snapshot-identifier"],
            &[
                ("--db-cluster-identifier", "cluster_identifier"),
                ("--engine", "engine"),
                ("--db-subnet-group-name", "db_subnet_group_name"),
                ("--vpc-security-group-ids", "vpc_security_group_ids"),
            ],
        ),
        "aws_ebs_volume" => (
            ["ec2", "create-volume", "--snapshot-id"],
            &[("--availability-zone", "availability_zone"), ("--volume-type", "type")],
        ),
        _ => (["dynamodb", "restore-table-from-backup", "--backup-arn"], &[("--target-table-name", "name")]),
    };
    let mut words = [&call[..], &[snapshot]].concat();
    for (flag, name) in arguments {
        let values = tfstate::value::strings(&stored[name]);
        words.extend((!values.is_empty()).then_some(flag));
        words.extend(values);
    }
    aws(&words, region)
}

impl Loss {
    /// `stored` has its secrets hidden.
    pub fn describe(
        &self,
        finding: Finding,
        object: &Object,
        stored: &Value,
        region: &str,
        settings: &StateSettings,
    ) -> Finding {
        let type_name = object.type_name();
        let address = object.address.to_string();
        let noun = contents_of(type_name, stored).map_or("resource".into(), |contents| contents.noun);
        let apply =
            || settings.terraform_step(&format!("To make an empty {noun}"), &["apply", &format!("-target={address}")]);
        let forget = |purpose| settings.terraform_step(purpose, &["state", "rm", &address]);
        let in_backup = stored["arn"].as_str().filter(|_| BACKED_UP.contains(&type_name)).map(|arn| {
            let list = aws(&["backup", "list-recovery-points-by-resource", "--resource-arn", arn], region);
            NextStep::run("If AWS Backup protects it, find its newest recovery point", Tool::AwsCli, list)
        });
        let (sentence, mut steps) = match &self.remains {
            Remains::Scheduled(deadline) => {
                let cancel = cancel(type_name, stored["id"].as_str().unwrap_or_default(), region);
                let deadline = deadline.strftime("%Y-%m-%d");
                let step = NextStep::run(
                    &format!("To get it back, cancel the deletion before {deadline}"),
                    Tool::AwsCli,
                    cancel,
                );
                (format!("It can be brought back until {deadline}. A new one would not have what it held."), vec![step])
            }
            Remains::Snapshot { id, taken } => {
                let taken = taken.map(|time| format!(", of {time:.0}")).unwrap_or_default();
                let import = match type_name {
                    "aws_ebs_volume" => NextStep::by_hand(
                        "Then import the new volume at this address, by the id that the first command prints.",
                    ),
                    _ => settings.adopt_step("Then import the restored one", None),
                };
                let restore = NextStep::run(
                    "To get it back, restore the snapshot",
                    Tool::AwsCli,
                    restore(type_name, stored, id, region),
                );
                let steps = vec![restore, forget("Then take the deleted one out of the state"), import];
                (format!("Its newest snapshot is {id}{taken}. An apply would make an empty one instead."), steps)
            }
            Remains::Nothing => (
                "An apply makes an empty one, and does not bring its data back.".into(),
                in_backup.into_iter().chain([apply()]).collect(),
            ),
            Remains::Unknown => (
                "Its snapshots could not be looked for. An apply makes an empty one, and does not bring its data back."
                    .into(),
                in_backup.into_iter().chain([apply()]).collect(),
            ),
        };
        steps.extend(
            (!matches!(self.remains, Remains::Snapshot { .. }))
                .then(|| forget("If it was meant to go, remove it from the code and run")),
        );
        Finding {
            message: format!("This {noun} was deleted outside Terraform. {sentence}"),
            data_lost: true,
            addresses: self.settings.clone(),
            related: self.dependants.clone(),
            next_steps: steps,
            ..finding
        }
    }
}

/// The types that AWS Backup is most often set to protect.
const BACKED_UP: [&str; 6] =
    ["aws_s3_bucket", "aws_efs_file_system", "aws_ebs_volume", "aws_instance", "aws_db_instance", "aws_rds_cluster"];
