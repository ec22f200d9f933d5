#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic too")]

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use tfstate::{Address, Key, Mode, Path, Resource, Segment, Type, codec};

const NAME: &str = "[a-c_é][a-c0-9_-]{0,4}";

fn key() -> impl Strategy<Value = Option<Key>> {
    let text = prop_oneof![any::<String>(), r#"[$%{}"\\\]\[.\n\tu0 ]{0,8}"#];
    prop::option::of(prop_oneof![(0..i64::MAX).prop_map(Key::Index), text.prop_map(Key::Name)])
}

/// A type's expression, and a value of that type.
fn typed_value() -> impl Strategy<Value = (Value, Value)> {
    let scalar = prop_oneof![
        any::<String>().prop_map(|text| (json!("string"), json!(text))),
        any::<bool>().prop_map(|flag| (json!("bool"), json!(flag))),
        "-?[1-9][0-9]{0,30}(\\.[0-9]{0,9}[1-9])?".prop_map(|digits| (json!("number"), digits.parse().unwrap())),
        Just((json!("string"), Value::Null)),
    ];
    scalar.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            (inner.clone(), 0..3usize).prop_map(|((ty, value), n)| (json!(["list", ty]), json!(vec![value; n]))),
            (inner.clone(), any::<String>()).prop_map(|((ty, value), key)| (json!(["map", ty]), json!({key: value}))),
            prop::collection::btree_map(NAME, inner, 0..4).prop_map(|fields| {
                let types: Value = fields.iter().map(|(name, (ty, _))| (name, ty.clone())).collect();
                (json!(["object", types]), fields.into_iter().map(|(name, (_, value))| (name, value)).collect())
            }),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn an_address_parses_back_from_its_text(calls in prop::collection::vec((NAME, key()), 0..3), data: bool, type_name in NAME, name in NAME, key in key()) {
        let call = |(name, key): &(String, Option<Key>)| format!("module.{name}{}", key.as_ref().map(Key::to_string).unwrap_or_default());
        let module = calls.iter().map(call).collect::<Vec<_>>().join(".");
        let resource = Resource { module, mode: if data { Mode::Data } else { Mode::Managed }, type_name, name };
        let address = Address { resource: resource.into(), key };
        prop_assert_eq!(address.to_string().parse(), Ok(address));
    }

    #[test]
    fn a_path_parses_back_from_its_text(attribute in NAME, steps in prop::collection::vec(prop_oneof![any::<String>().prop_map(Segment::Name), (0..99usize).prop_map(Segment::Index), NAME.prop_map(Segment::Label)], 0..5)) {
        let path = steps.into_iter().fold(Path::new(&attribute), |path, segment| path.join(segment));
        prop_assert_eq!(path.to_string().parse(), Ok(path));
    }

    #[test]
    fn whatever_parses_as_an_address_prints_as_the_same_address(text in r#"(module|data|a|é|\.|\.|\[|\]|"|\\|u|0|\$|\{){0,12}"#) {
        if let Ok(address) = text.parse::<Address>() {
            prop_assert_eq!(address.to_string().parse(), Ok(address));
        }
    }

    #[test]
    fn a_value_decodes_as_it_was_encoded((expression, value) in typed_value()) {
        let ty = Type::from_expression(&expression).unwrap();
        prop_assert_eq!(codec::decode(&codec::encode(&value, &ty).unwrap(), &ty), Ok(value));
    }

    #[test]
    fn bytes_that_decode_as_a_list_of_strings_are_one(bytes in prop::collection::vec(any::<u8>(), 0..12)) {
        if let Ok(Value::Array(items)) = codec::decode(&bytes, &Type::List(Type::String.into())) {
            prop_assert!(items.iter().all(|item| item.is_string() || item.is_null()));
        }
    }
}
