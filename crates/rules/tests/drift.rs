//! The kinds of false and missed drift that the emulator can't produce. `tests/` covers the rest with real providers.
#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic too")]

use rules::config::Config;
use rules::drift::account_region::accounts_and_regions;
use rules::drift::{Comparison, Context, LiveObject, Reading, Secrets, SiblingItems, Siblings, sibling_items_of};
use rules::{Finding, KeyedHasher, Location, Severity, Status};
use serde_json::{Value, json};
use tfstate::{Document, Field, Schema, State, Type};

/// A schema that fits both values: objects are blocks, except tags and variables, and arrays are sets.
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
                    .map(|key| (key.clone(), field(key)))
                    .collect(),
            )
        }
        Some(Value::Array(_)) => Type::Set(
            infer("", &values.iter().filter_map(|value| value.as_array()).flatten().collect::<Vec<_>>()).into(),
        ),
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
            of.iter().flat_map(|(kind, value)| sibling_items_of(kind, value, &hasher, "")).collect::<SiblingItems>()
        };
        let siblings = Siblings {
            hasher: &hasher,
            account: "",
            own: &items(&self.siblings),
            other_states: &SiblingItems::new(),
            former: &items(&self.former),
        };
        let reading = Reading { stored, live };
        let differences = Comparison { object, schema: &schema, reading: &reading, siblings: &siblings }.differences();
        let context =
            Context { config: &config, state: &location, settings: &config.settings(&location), hasher: &hasher };
        let (classified, mut secrets) = (context.classify(object, &reading.live, differences).0, Secrets::default());
        [&reading.stored, &reading.live].iter().for_each(|side| secrets.add(object, side, Some(&schema)));
        let read = LiveObject { object, live: &reading.live, region: "r", read_at: Default::default() };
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
    let storage = |size, most| json!({"allocated_storage": size, "max_allocated_storage": most});
    for (type_name, stored, live, expected) in [
        ("aws_autoscaling_group", json!({"desired_capacity": 2}), json!({"desired_capacity": 9}), Info),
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
        assert_eq!(finding.next_steps.iter().any(|step| step.contains("revert")), expected != Info);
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
    let context = Context { config: &config, state: &state, settings: &config.settings(&state), hasher: &hasher };
    let mut secrets = Secrets::default();
    ["canary-one", "canary-two"].iter().for_each(|secret| secrets.add_text(secret));
    let found = ["/app/canary-one", "/app/canary-two"].map(|name| {
        context.unmanaged("aws_ssm_parameter", &json!({"id": name, "name": name}), "us-east-1", &secrets).unwrap()
    });
    assert!(!json!(found).to_string().contains("canary") && found[0].id != found[1].id, "{found:?}");
}
