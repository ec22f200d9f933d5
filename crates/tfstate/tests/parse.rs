use tfstate::{Document, MAX_DEPTH, ParseError, State, Step, parse};

const STATE: &str = r#"{
  "version": 4, "terraform_version": "1.9.0", "serial": 18446744073709551615, "lineage": "l", "later": {"x": 1},
  "outputs": {"o": {"value": 1e400, "type": "number"}},
  "resources": [
    {"module": "module.m[\"a.b\"]", "mode": "managed", "type": "t", "name": "n", "instances": [
      {"index_key": "0", "provider": "provider[\"registry.opentofu.org/hashicorp/aws\"].r[\"eu\"]",
       "attributes": {"id": "i", "big": 123456789012345678901234567890}, "status": "tainted",
       "sensitive_attributes": [[{"type": "get_attr", "value": "e"}, {"type": "index", "value": {"value": 0, "type": "number"}}]]},
      {"index_key": 0, "deposed": "00000001", "provider": "provider.aws", "attributes_flat": {"id": "old"}}]},
    {"mode": "data", "type": "d", "name": "n", "provider": "provider.aws", "instances": [{}]}
  ]
}"#;

fn state(bytes: &[u8]) -> State {
    match parse(bytes) {
        Ok(Document::State(state)) => state,
        other => panic!("{other:?}"),
    }
}

fn content(bytes: &[u8]) -> Vec<String> {
    state(bytes).objects.iter().map(|object| format!("{} {}", object.address, object.attributes.value())).collect()
}

#[test]
fn each_flaw_that_terraform_refuses_is_named_and_the_rest_is_still_read() {
    let (instance, top) = (r#""status": "tainted""#, r#""later": {"x": 1}"#);
    for (place, flaw, named) in [
        (r#", "type": "number"}},"#, "}},", "the output o has no type"),
        ("1e400", "[]", "the output o has a value that does not fit its type"),
        ("1.9.0", "1.x", "terraform_version"),
        (top, r#""check_results": {}"#, "check_results"),
        (top, r#""check_results": [{"object_kind": "output", "config_addr": "o"}]"#, "config_addr"),
        (r#"module.m[\"a.b\"]"#, "network", "module"),
        ("00000001", "1", "deposed"),
        (instance, r#""private": "not base64!""#, "private"),
        (instance, r#""dependencies": ["aws_vpc"]"#, "dependencies"),
        (instance, r#""Create_Before_Destroy": "true""#, "create_before_destroy"),
        (r#""get_attr""#, r#""name""#, "sensitive_attributes"),
    ] {
        let state = state(STATE.replacen(place, flaw, 1).as_bytes());
        assert!(state.refusal.as_ref().is_some_and(|why| why.to_string().contains(named)), "{flaw}: {state:?}");
        assert_eq!(state.objects.len(), 3);
    }
}

#[test]
fn what_go_reads_and_serde_would_not_is_read() {
    let odd = STATE.replace(r#""id": "i""#, r#""id": "\ud800x""#).replace("serial", "SERIAL");
    let state = state(odd.replace(r#""index_key": 0"#, r#""index_key": 0.0"#).as_bytes());
    assert_eq!((state.refusal, state.serial), (None, u64::MAX));
    assert!(state.objects[0].attributes.value()["id"].as_str().unwrap().ends_with("\u{fffd}x"));
}

#[test]
fn version_4_keeps_keys_marks_and_digits() {
    let state = state(STATE.as_bytes());
    assert_eq!(state.addresses(), ["data.d.n", r#"module.m["a.b"].t.n["0"]"#, r#"module.m["a.b"].t.n[0]"#]);
    let [object] = state.managed().collect::<Vec<_>>()[..] else { panic!() };
    assert_eq!(object.attributes.value()["big"].to_string(), "123456789012345678901234567890");
    assert_eq!(object.sensitive_paths(), [[Step::Name("e".into()), Step::Index(0)]]);
    assert!(object.tainted && state.serial == u64::MAX);
}

#[test]
fn version_3_gives_the_addresses_of_its_upgrade() {
    let old = br#"{"version": 3, "modules": [{"path": ["root", "a"], "resources": {
        "aws_x.y.1": {"primary": {"id": "i", "meta": {"schema_version": "2"}}}, "data.aws_z.z": {"primary": {}}}}]}"#;
    let state = state(old);
    assert_eq!(state.addresses(), ["module.a.aws_x.y[1]", "module.a.data.aws_z.z"]);
    assert_eq!((state.objects[0].id().unwrap().as_str(), state.objects[0].schema_version), ("i", 2));
}

#[test]
fn a_file_is_read_however_it_was_saved_but_terraform_refuses_a_byte_order_mark() {
    let utf16: Vec<u8> = format!("\u{feff}{STATE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (saved, refusal) in [
        (format!("\u{feff}{STATE}").into_bytes(), Some(ParseError::Encoding("UTF-8"))),
        (STATE.replace('\n', "\r\n").into_bytes(), None),
        (utf16, Some(ParseError::Encoding("UTF-16LE"))),
    ] {
        assert_eq!((content(&saved), state(&saved).refusal), (content(STATE.as_bytes()), refusal));
    }
}

#[test]
fn a_repeated_name_takes_its_last_value() {
    let repeated = STATE
        .replace(r#""lineage": "l""#, r#""lineage": "l", "lineage": "m""#)
        .replace(r#""mode": "data""#, r#""mode": "managed", "mode": "data""#);
    assert_eq!(state(repeated.as_bytes()).lineage, "m");
    assert_eq!(content(repeated.as_bytes()), content(STATE.as_bytes()));
}

#[test]
fn other_things_say_what_they_are() {
    for (text, expected) in [
        (&STATE[..200], ParseError::Truncated),
        ("12{}", ParseError::NotJson { line: 1, column: 3 }),
        ("[4]", ParseError::NoVersion),
        (r#"{"resources": 1}"#, ParseError::NoVersion),
        (r#"{"format_version": "1.0"}"#, ParseError::ShowOutput),
        (r#"{"version": 5, "resources": {}}"#, ParseError::UnsupportedVersion(5)),
        (r#"{"version": 3, "backend": {}, "modules": []}"#, ParseError::BackendSettings),
    ] {
        assert_eq!(parse(text.as_bytes()).unwrap_err(), expected, "{text}");
    }
    let envelope = br#"{"serial": 3, "lineage": "l", "encrypted_data": "AA==", "encryption_version": "v0"}"#;
    assert!(matches!(parse(envelope), Ok(Document::Encrypted(envelope)) if envelope.serial == 3));
}

#[test]
fn an_error_never_quotes_a_value() {
    let error = parse(br#"{"version": 4, "resources": "hunter2"}"#).unwrap_err();
    assert!(matches!(error, ParseError::Invalid(_)) && !error.to_string().contains("hunter2"));
}

#[test]
fn nesting_is_read_up_to_the_limit_and_refused_past_it() {
    let nested = |depth| STATE.replace("\"i\"", &format!("{}{}", "[".repeat(depth), "]".repeat(depth)));
    assert!(state(nested(MAX_DEPTH - 6).as_bytes()).objects[0].attributes.value()["id"].is_array());
    assert_eq!(parse(nested(100_000).as_bytes()).unwrap_err(), ParseError::TooDeep);
}

#[test]
fn no_bytes_panic_the_parser() {
    let (mut rng, mut still_states) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..5000 {
        let (mut bytes, at) = (STATE.as_bytes().to_vec(), rng.usize(..STATE.len()));
        let alphabet = [&b"{}[]\",:\\0-e.nul "[..], &[rng.u8(..)]].concat();
        let noise: Vec<_> = (0..rng.usize(..6)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect();
        bytes.splice(at..(at + rng.usize(..12)).min(STATE.len()), noise);
        if let Ok(Document::State(state)) = parse(&bytes) {
            assert!(state.objects.iter().all(|object| object.attributes.same(&object.attributes)));
            state.objects.iter().for_each(|object| drop((object.id(), object.sensitive_paths(), object.private())));
            still_states += 1;
        }
    }
    assert!(still_states > 100, "the mutations should also reach the code behind the parser");
}
