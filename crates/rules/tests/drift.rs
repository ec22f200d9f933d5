//! The kinds of false and missed drift that the emulator can't produce. `tests/` covers the rest with real providers.
#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic too")]

use rules::compare::{Comparison, Reading, SiblingItems, Siblings, sibling_items_of};
use rules::config::Config;
use rules::drift::account_region::accounts_and_regions;
use rules::drift::unmanaged::Unowned;
use rules::drift::{Context, LiveObject};
use rules::mask::Secrets;
use rules::{Finding, KeyedHasher, Location, Severity, Status};
use serde_json::{Value, json};
use tfstate::{Document, Field, Schema, State, Type};

const LISTS: [&str; 2] = ["metadata_options", "server_side_encryption"];

/// A schema that fits both values: objects are blocks, except tags and variables, and most arrays are sets.
fn infer(name: &str, values: &[&Value]) -> Type {
    let members = |key: &str| values.iter().map(|value| &value[key]).collect::<Vec<_>>();
    match values.iter().find(|value| !value.is_null()) {
        Some(Value::Object(_)) if ["tags", "tags_all", "variables"].contains(&name) => Type::Map(Type::String.into()),
        Some(Value::Object(_)) => {
            let field = |key: &String| Field {
                ty: infer(key, &members(key)),
                read_only: key == "counter",
                sensitive: key == "secret",
                ..Field::default()
            };
            Type::Object(
                values
                    .iter()
                    .filter_map(|value| value.as_object())
                    .flat_map(|map| map.keys())
                    .collect::<std::collections::BTreeSet<_>>()
                    .into_iter()
                    .map(|key| (key.clone(), field(key)))
                    .collect(),
            )
        }
        Some(Value::Array(_)) => {
            let item = infer("", &values.iter().filter_map(|value| value.as_array()).flatten().collect::<Vec<_>>());
            if LISTS.contains(&name) { Type::List(item.into()) } else { Type::Set(item.into()) }
        }
        _ => Type::String,
    }
}

fn parsed(resources: &[(&str, &str, Value)]) -> State {
    let resource = |(n, (type_name, alias, instance)): (usize, &(&str, &str, Value))| json!({"mode": "managed", "type": type_name, "name": format!("r{n}"), "provider": format!("provider.aws{alias}"), "instances": [instance]});
    let text =
        json!({"version": 4, "resources": resources.iter().enumerate().map(resource).collect::<Vec<_>>()}).to_string();
    let Ok(Document::State(state)) = tfstate::parse(text.as_bytes()) else { panic!() };
    state
}

#[derive(Default)]
struct Case<'a> {
    config: &'a str,
    marks: Value,
    siblings: Vec<(&'a str, Value)>,
    former: Vec<(&'a str, Value)>,
}

impl Case<'_> {
    fn finding(&self, type_name: &str, stored: Value, live: Value) -> Option<Finding> {
        let (hasher, config, location) =
            (KeyedHasher::new(&[0; 32]), Config::parse(self.config.as_bytes()).unwrap(), Location::s3("b", "k"));
        let state = parsed(&[(type_name, "", json!({"attributes": stored, "sensitive_attributes": self.marks}))]);
        let (object, schema) = (&state.objects[0], Schema { version: 0, root: infer("", &[&stored, &live]) });
        let items = |of: &[(&str, Value)]| {
            of.iter().flat_map(|(kind, value)| sibling_items_of(kind, value, &hasher)).collect::<SiblingItems>()
        };
        let siblings = Siblings {
            hasher: &hasher,
            account: "",
            own: &items(&self.siblings),
            other_states: &Default::default(),
            former: &items(&self.former),
        };
        let reading = Reading::new(stored, live);
        let differences = Comparison { object, schema: &schema, reading: &reading, siblings: &siblings }.differences();
        let context = Context {
            config: &config,
            state: &location,
            settings: &config.settings(&location),
            hasher: &hasher,
            account: "111111111111",
        };
        let (classified, mut secrets) = (context.classify(object, &reading, differences).0, Secrets::default());
        [&reading.stored, &reading.live].iter().for_each(|side| secrets.add(object, side, Some(&schema)));
        let read = LiveObject { object, lineage: "", live: &reading.live, region: "r", read_at: Default::default() };
        (!classified.is_empty()).then(|| context.describe(&read, &classified, &secrets).finding)
    }
}

fn severity(type_name: &str, stored: Value, live: Value) -> Option<Severity> {
    Case::default().finding(type_name, stored, live).map(|finding| finding.severity)
}

#[test]
fn other_spellings_and_moving_values_are_silent() {
    for (stored, live) in [
        (json!({"a": null, "b": null, "c": "", "d": null}), json!({"a": [], "b": false, "c": null, "d": 0})),
        (json!({"a": ["x", "y"], "b": [{"n": "", "p": ""}]}), json!({"a": ["y", "x"], "b": []})),
        (json!({"a": "{\"x\": 1, \"y\": [2]}"}), json!({"a": "{\"y\":[2],\"x\":1}"})),
        (json!({"tags": null, "tags_all": {"t": "1"}}), json!({"tags": {"t": "1"}, "tags_all": {"t": "1"}})),
        (
            json!({"counter": 1, "b": [{"counter": 1, "n": "x"}]}),
            json!({"counter": 2, "b": [{"counter": 2, "n": "x"}]}),
        ),
        (json!({"b": [{"old": "x"}]}), json!({"b": [{"old": "x", "new": "y"}], "newer": "z"})),
    ] {
        assert_eq!(severity("aws_x", stored, live.clone()), None, "{live}");
    }
    assert_eq!(severity("aws_x", json!({"tags": {}}), json!({"tags": {"empty": ""}})), Some(Severity::Warning));
}

#[test]
fn the_table_tells_controllers_from_dangers() {
    use Severity::{Critical, Info, Warning};
    let engine = |version| json!({"engine": "mysql", "engine_version": version});
    let task = |name: &str| json!({"task_definition": format!("arn:aws:ecs:r:1:task-definition/{name}")});
    let group = |size, tag| json!({"desired_capacity": size, "tag": [{"key": tag}]});
    let storage = |size, most| json!({"allocated_storage": size, "max_allocated_storage": most});
    for (type_name, stored, live, expected) in [
        (
            "aws_autoscaling_group",
            group(2, "k8s.io/cluster-autoscaler/enabled"),
            group(9, "k8s.io/cluster-autoscaler/enabled"),
            Info,
        ),
        ("aws_autoscaling_group", group(2, "team"), group(9, "team"), Warning),
        (
            "aws_eks_node_group",
            json!({"scaling_config": [{"desired_size": 2}]}),
            json!({"scaling_config": [{"desired_size": 0}]}),
            Info,
        ),
        ("aws_ecs_service", task("web:1"), task("web:2"), Info),
        ("aws_ecs_service", task("web:1"), task("other:1"), Warning),
        ("aws_db_instance", engine("8.0.9"), engine("8.0.35"), Info),
        ("aws_db_instance", engine("8.0.35"), engine("8.4.1"), Warning),
        ("aws_db_instance", storage(20, 100), storage(30, 100), Info),
        ("aws_db_instance", storage(20, 0), storage(30, 0), Warning),
        ("aws_db_instance", json!({"publicly_accessible": false}), json!({"publicly_accessible": true}), Critical),
        ("aws_db_instance", json!({"publicly_accessible": true}), json!({"publicly_accessible": false}), Warning),
        ("aws_cloudtrail", json!({"enable_logging": true}), json!({"enable_logging": false}), Critical),
        ("aws_sns_topic", json!({"kms_master_key_id": "k"}), json!({"kms_master_key_id": ""}), Critical),
    ] {
        let finding = Case::default().finding(type_name, stored, live).unwrap();
        assert_eq!(finding.severity, expected, "{:?}", finding.changes);
        assert_eq!(finding.next_steps.iter().any(|step| step.to_string().contains("revert")), expected != Info);
    }
}

#[test]
fn configuration_overrides_the_table_and_hides_by_tag_or_path() {
    let config = "[[severity]]\ntype = 'aws_auto*'\nattribute = 'desired_capacity'\nlevel = 'Critical'\n\
        [[ignore]]\ntag = 'cost:*'\nreason = 'r'\n[[ignore]]\naddress = '*.r0'\nattribute = 'b.n'\nreason = 'r'";
    let group = |n| json!({"desired_capacity": n, "tags": {"cost:center": format!("{n}")}, "b": [{"n": n}]});
    let finding = Case { config, ..Case::default() }.finding("aws_autoscaling_group", group(1), group(2)).unwrap();
    assert_eq!((finding.severity, finding.changes.len()), (Severity::Critical, 1));
}

#[test]
fn inline_lists_are_explained_item_by_item() {
    let group = |ingress: Value| json!({"id": "sg-1", "ingress": ingress});
    let rule = |port, own: bool, cidrs: &[&str]| json!({"protocol": "tcp", "from_port": port, "to_port": port, "self": own, "cidr_blocks": cidrs});
    let sibling = |port, source: Value| {
        let mut attributes =
            json!({"security_group_id": "sg-1", "ip_protocol": "6", "from_port": port, "to_port": port});
        attributes.as_object_mut().unwrap().extend(source.as_object().unwrap().clone());
        ("aws_vpc_security_group_ingress_rule", attributes)
    };
    let siblings = vec![
        sibling(80, json!({"cidr_ipv4": "10.0.0.0/8"})),
        sibling(80, json!({"referenced_security_group_id": "sg-1"})),
    ];
    let case = Case { siblings, former: vec![sibling(81, json!({"cidr_ipv4": "10.0.0.0/8"}))], ..Case::default() };
    let (managed, widened) = (rule(80, true, &["10.0.0.0/8"]), rule(80, true, &["0.0.0.0/0", "10.0.0.0/8"]));
    let finding = |stored, live| case.finding("aws_security_group", group(stored), group(live));
    assert_eq!(finding(json!([]), json!([managed])), None);
    assert_eq!(finding(json!([rule(81, false, &["10.0.0.0/8"])]), json!([managed])), None);
    let (new, absorbed) =
        (finding(json!([]), json!([widened])).unwrap(), finding(json!([widened]), json!([widened])).unwrap());
    assert_eq!(
        (new.changes.len(), &new.changes[0].after["cidr_blocks"], new.severity),
        (1, &json!(["0.0.0.0/0"]), Severity::Critical)
    );
    assert_eq!((&absorbed.id, absorbed.status), (&new.id, Status::Absorbed));
    assert!(
        finding(json!([rule(22, false, &["10.0.0.0/8"])]), json!([managed])).is_some(),
        "an inline rule was removed"
    );
}

#[test]
fn no_secret_is_shown_wherever_it_is_kept_or_copied() {
    let object = |n: u8| {
        json!({"secret": format!("canary-schema-{n}"), "marked": format!("canary-state-{n}"), "user_data": format!("canary-script-{n}"),
            "environment": [{"variables": {"KEY": format!("canary-variable-{n}")}}], "tags": {"db_password": format!("canary-tag-{n}")},
            "description": format!("uses canary-schema-{n}"), "policy": json!({"Statement": [{"Sid": format!("canary-state-{n}")}]}).to_string()})
    };
    let case = Case { marks: json!([[{"type": "get_attr", "value": "marked"}]]), ..Case::default() };
    let [second, third] = [2, 3].map(|n| case.finding("aws_x", object(1), object(n)).unwrap());
    assert!(second.changes.len() == 7 && !format!("{second:?}").contains("canary"), "{second:?}");
    assert_ne!(second.id, third.id);
}

#[test]
fn a_place_comes_from_the_object_its_provider_or_the_configuration_and_is_otherwise_a_guess() {
    let attributes = |value: Value| json!({"attributes": value});
    let state = parsed(&[
        ("aws_vpc", ".eu", attributes(json!({"arn": "arn:aws:ec2:eu-west-1:111111111111:vpc/v"}))),
        ("aws_route", ".eu", attributes(json!({"id": "r"}))),
        ("aws_route", ".far", attributes(json!({"id": "r"}))),
        ("aws_route", ".set", attributes(json!({"id": "r"}))),
        ("aws_route", "", attributes(json!({"id": "r"}))),
        ("aws_iam_role_policy", "", attributes(json!({"id": "r"}))),
    ]);
    let config =
        Config::parse(b"[[states]]\nmatch = '*'\naliases.set = { region = 'sa-east-1', role = 'arn' }").unwrap();
    let found = accounts_and_regions(&state, &config.settings(&Location::s3("b", "k")));
    let summary: Vec<_> = found.iter().map(|place| (place.region.as_deref(), place.guessed)).collect();
    assert_eq!(
        summary,
        [
            (Some("eu-west-1"), false),
            (Some("eu-west-1"), false),
            (None, true),
            (Some("sa-east-1"), false),
            (None, true),
            (None, false)
        ]
    );
    assert_eq!((found[1].account.as_deref(), found[3].role.as_deref()), (Some("111111111111"), Some("arn")));
}

#[test]
fn an_unmanaged_resource_named_after_a_secret_does_not_show_it() {
    let (config, state, hasher) = (Config::default(), Location::s3("b", ""), KeyedHasher::new(&[0; 32]));
    let context =
        Context { config: &config, state: &state, settings: &config.settings(&state), hasher: &hasher, account: "" };
    let mut secrets = Secrets::default();
    ["canary-one", "canary-two"].iter().for_each(|secret| secrets.add_text(secret));
    let found = ["/app/canary-one", "/app/canary-two"].map(|name| {
        let attributes = &json!({"id": name, "name": name});
        let unowned = Unowned {
            type_name: "aws_ssm_parameter",
            attributes,
            region: "us-east-1",
            import_id: Some(name),
            maker: None,
        };
        context.unmanaged(&unowned, &secrets).unwrap()
    });
    assert!(!json!(found).to_string().contains("canary") && found[0].id != found[1].id, "{found:?}");
}

#[test]
fn a_protection_taken_away_or_a_door_opened_is_critical_on_any_type() {
    let policy = |principal: &str| {
        json!({"Statement": [{"Effect": "Allow", "Action": "x:*", "Principal": {"AWS": principal}}]}).to_string()
    };
    let tokens = |tokens| json!({"metadata_options": [{"http_tokens": tokens}]});
    let algorithm = |name| json!({"rule": [{"apply_server_side_encryption_by_default": [{"sse_algorithm": name}]}]});
    for (type_name, stored, live) in [
        ("aws_x", json!({"document": policy("111111111111")}), json!({"document": policy("*")})),
        ("aws_x", json!({"access": [{"json": ""}]}), json!({"access": [{"json": policy("222222222222")}]})),
        ("aws_lambda_permission", json!({"principal": "s3.amazonaws.com"}), json!({"principal": "*"})),
        ("aws_db_snapshot", json!({"shared_accounts": []}), json!({"shared_accounts": ["all"]})),
        ("aws_instance", tokens("required"), tokens("optional")),
        ("aws_launch_template", tokens("required"), json!({"metadata_options": []})),
        ("aws_instance", json!({"disable_api_termination": true}), json!({"disable_api_termination": false})),
        ("aws_cognito_user_pool", json!({"deletion_protection": "ACTIVE"}), json!({"deletion_protection": "INACTIVE"})),
        (
            "aws_dynamodb_table",
            json!({"server_side_encryption": [{"kms_key_arn": "k"}]}),
            json!({"server_side_encryption": []}),
        ),
        ("aws_s3_bucket_server_side_encryption_configuration", algorithm("aws:kms"), algorithm("AES256")),
    ] {
        assert_eq!(severity(type_name, stored.clone(), live.clone()), Some(Severity::Critical), "{live}");
        assert_eq!(
            severity(type_name, live, stored.clone()).filter(|_| type_name != "aws_x").unwrap_or_default(),
            Severity::Warning,
            "{stored}"
        );
    }
}

#[test]
fn what_aws_moves_by_itself_is_silent_only_where_it_does() {
    let stage = |automatic, id| json!({"auto_deploy": automatic, "deployment_id": id});
    let rule = |protocol, port| json!({"protocol": protocol, "from_port": port, "to_port": port});
    for (type_name, stored, live, expected) in [
        ("aws_apigatewayv2_stage", stage(true, "a"), stage(true, "b"), None),
        ("aws_apigatewayv2_stage", stage(false, "a"), stage(false, "b"), Some(Severity::Warning)),
        ("aws_security_group_rule", rule("all", -1), rule("-1", 0), None),
        ("aws_security_group_rule", rule("tcp", 443), rule("tcp", 0), Some(Severity::Warning)),
    ] {
        assert_eq!(severity(type_name, stored, live), expected, "{type_name}");
    }
}

#[test]
fn documents_urls_and_headers_are_shown_by_the_path_that_changed() {
    for (before, after, path, shown) in [
        ("a:\n  image: app:1\n  key: canary-1\n", "a:\n  image: app:2\n  key: canary-1\n", "text.a.image", "app:2"),
        ("Accept: all\nX-Key: canary-1\n", "Accept: all\nX-Key: canary-2\n", "text.X-Key", "(sensitive)"),
        ("https://a.example/hook?key=canary-1", "https://a.example/hook?key=canary-2", "text.query.key", "(sensitive)"),
        ("https://u:canary-1@a.example/x", "https://u:canary-1@b.example/x", "text", "https://(sensitive)@b.example/x"),
        (
            r#"{"in": "{\"port\": 1, \"k\": \"canary-1\"}"}"#,
            r#"{"in": "{\"port\": 1, \"k\": \"canary-2\"}"}"#,
            "text.in.k",
            "(sensitive)",
        ),
        ("canary-1", "10.0.0.0/8", "text", "10.0.0.0/8"),
    ] {
        let finding = Case::default().finding("aws_x", json!({"text": before}), json!({"text": after})).unwrap();
        let [change] = &finding.changes[..] else { panic!("{finding:?}") };
        assert_eq!((change.path.as_str(), &change.after), (path, &json!(shown)));
        assert!(!format!("{finding:?}").contains("canary"), "{finding:?}");
    }
}

#[test]
fn suggested_commands_take_the_var_files() {
    let case = Case {
        config: "[[states]]\nmatch = '*'\nvar_files = ['all.tfvars', 'env/{workspace} 1.tfvars']",
        ..Case::default()
    };
    let steps = case.finding("aws_x", json!({"n": 1}), json!({"n": 2})).unwrap().next_steps;
    let flags = " -var-file=all.tfvars '-var-file=env/default 1.tfvars'";
    assert!(steps.len() == 2 && steps.iter().all(|step| step.to_string().ends_with(flags)), "{steps:?}");
}

#[test]
fn one_change_among_ten_thousand_marked_blocks_is_one_difference() {
    let blocks = |last| json!({"rule": (0..10_000).map(|n| json!({"name": format!("r{n}"), "key": "k", "port": if n == 0 { last } else { n }})).collect::<Vec<_>>()});
    let mark = |n| json!([{"type": "get_attr", "value": "rule"}, {"type": "index", "value": {"value": n, "type": "number"}}, {"type": "get_attr", "value": "key"}]);
    let case = Case { marks: (0..10_000).map(mark).collect(), ..Case::default() };
    assert_eq!(case.finding("aws_x", blocks(1), blocks(2)).unwrap().changes.len(), 1);
}

#[test]
fn what_real_aws_does_by_itself_raises_no_alarm_and_its_look_alikes_do() {
    use Severity::{Critical, Info, Warning};
    let address = |interface, instance| json!({"network_interface": interface, "instance": instance});
    let parameter = |method| json!({"parameter": [{"name": "a", "value": "1", "apply_method": method}, {"name": "b"}]});
    let rule = |prefix, filter: Value| json!({"rule": [{"id": "old", "prefix": prefix, "filter": filter}]});
    let cors = |header| json!({"cors": [{"allow_headers": [header, "date"]}]});
    let source = |operator: &str, arn| {
        let statement = json!({"Effect": "Allow", "Action": "sqs:SendMessage", "Principal": "*",
            "Condition": {operator: {"aws:SourceArn": arn}}});
        json!({"policy": json!({"Statement": [statement]}).to_string()})
    };
    let delivery = |resource: &str| {
        let statement = json!({"Sid": "AWSLogDeliveryWrite", "Effect": "Allow", "Action": "s3:PutObject",
            "Principal": {"Service": "delivery.logs.amazonaws.com"}, "Resource": format!("arn:aws:s3:::b/{resource}")});
        json!({"policy": json!({"Statement": [statement]}).to_string()})
    };
    let no_rule = || json!({"ingress": []});
    let marked = |port, cidr| {
        json!({"ingress": [{"description": "elbv2.k8s.aws/targetGroupBinding=shared", "protocol": "tcp",
            "from_port": port, "to_port": port, "cidr_blocks": [cidr]}]})
    };
    let status = |status| json!({"status": status});
    let version = |is_write_only, version| json!({"has_value_wo": is_write_only, "version": version});
    let zone = |is_multi, zone| json!({"multi_az": is_multi, "availability_zone": zone});
    let key = |key| json!({"kms_key_id": key});
    let topic = "arn:aws:sns:r:111111111111:t";
    for (type_name, stored, live, expected) in [
        ("aws_eip", address("eni-1", ""), address("eni-1", "i-1"), None),
        ("aws_eip", address("eni-1", "i-1"), address("eni-2", "i-2"), Some(Warning)),
        ("aws_db_parameter_group", parameter("immediate"), parameter("pending-reboot"), None),
        ("aws_s3_bucket_lifecycle_configuration", rule("a/", json!([])), rule("", json!([{"prefix": "a/"}])), None),
        (
            "aws_s3_bucket_lifecycle_configuration",
            rule("a/", json!([])),
            rule("", json!([{"prefix": ""}])),
            Some(Warning),
        ),
        ("aws_lambda_function_url", cors("Content-Type"), cors("content-type"), None),
        ("aws_lambda_function_url", cors("Content-Type"), cors("cookie"), Some(Warning)),
        ("aws_sqs_queue_policy", source("ArnEquals", topic), source("ArnLike", topic), None),
        ("aws_sqs_queue_policy", source("ArnEquals", topic), source("ArnLike", "*"), Some(Critical)),
        ("aws_s3_bucket", json!({"policy": ""}), delivery("AWSLogs/111111111111/*"), Some(Info)),
        ("aws_s3_bucket", json!({"policy": ""}), delivery("AWSLogs/222222222222/*"), Some(Critical)),
        ("aws_s3_bucket", json!({"policy": ""}), delivery("*"), Some(Critical)),
        ("aws_security_group", no_rule(), marked(8080, "10.0.0.0/16"), Some(Info)),
        ("aws_security_group", no_rule(), marked(8080, "0.0.0.0/0"), Some(Warning)),
        ("aws_security_group", no_rule(), marked(22, "0.0.0.0/0"), Some(Critical)),
        ("aws_subnet", json!({"tags": {}}), json!({"tags": {"kubernetes.io/cluster/a": "shared"}}), Some(Info)),
        ("aws_db_instance", status("available"), status("backing-up"), None),
        ("aws_db_instance", status("available"), status("stopped"), Some(Warning)),
        ("aws_db_instance", status("stopped"), status("available"), Some(Warning)),
        ("aws_db_instance", zone(true, "a"), zone(true, "b"), Some(Info)),
        ("aws_db_instance", zone(false, "a"), zone(false, "b"), Some(Warning)),
        ("aws_ebs_volume", key("k1"), key("arn:aws:kms:r:111111111111:key/k1"), None),
        ("aws_ebs_volume", key("k1"), key("arn:aws:kms:r:222222222222:key/k1"), Some(Warning)),
        ("aws_ssm_parameter", version(true, 1), version(true, 2), Some(Warning)),
        ("aws_ssm_parameter", version(false, 1), version(false, 2), None),
        (
            "aws_apigatewayv2_route",
            json!({"authorization_type": "JWT"}),
            json!({"authorization_type": "NONE"}),
            Some(Critical),
        ),
        ("aws_iam_role", json!({"unique_id": "AROA1"}), json!({"unique_id": "AROA2"}), Some(Warning)),
    ] {
        assert_eq!(severity(type_name, stored, live.clone()), expected, "{type_name} {live}");
    }
}

#[test]
fn ordinary_values_are_shown_even_beside_a_marked_container_definition() {
    let containers = json!([{"name": "checkout", "image": "registry/checkout:1",
        "environment": [{"name": "REGION", "value": "eu-west-1"}, {"name": "DB_KEY", "value": "canary-key"}]}]);
    let dashboard = |title| json!({"widgets": [{"properties": {"title": title, "metrics": [["AWS/SQS", title]]}}]});
    let object = |n: u8, model| {
        json!({"marked": containers.to_string(), "license_model": model, "name": format!("checkout-{n}"),
            "target_arn": format!("arn:aws:ec2:eu-west-1:111111111111:vpc/vpc-{n}"),
            "alias": [{"name": format!("d1a2b3c4d5e6f7g8{n}.cloudfront.net")}, {"name": "other"}],
            "dashboard_body": dashboard(format!("Orders {n}")).to_string()})
    };
    let case = Case { marks: json!([[{"type": "get_attr", "value": "marked"}]]), ..Case::default() };
    let finding = case.finding("aws_x", object(1, "license-included"), object(2, "bring-your-own-license")).unwrap();
    assert!(finding.changes.len() >= 5 && !json!(finding).to_string().contains("sensitive"), "{finding:#?}");
    let mut copied = object(1, "license-included");
    copied["name"] = "canary-key".into();
    let finding = case.finding("aws_x", object(1, "license-included"), copied).unwrap();
    assert!(!json!(finding).to_string().contains("canary"), "{finding:#?}");
}
