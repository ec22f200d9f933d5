//! No input may panic a parser, and whatever parses must print as something that parses to the same.
#![no_main]

use std::hash::RandomState;

use serde_json::Value;
use tfstate::{Address, Attributes, Document, LockRecord, Path};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(Document::State(state)) = tfstate::parse(bytes) {
        state.outputs.values().for_each(|output| drop(output.value()));
        for object in &state.objects {
            drop((object.id(), object.private(), object.sensitive_paths(), object.address.resource.config_address()));
            _ = object.attributes.hash(&RandomState::new());
            if let Attributes::Json(text) = &object.attributes
                && let Ok(expected) = serde_json::from_str::<Value>(text)
                // Serde gives names that start so a meaning of its own.
                && !text.contains("$serde_json")
            {
                assert_eq!(object.attributes.value(), expected);
            }
        }
    }
    let text = tfstate::text(bytes);
    if let Ok(address) = text.parse::<Address>() {
        assert_eq!(address.to_string().parse(), Ok(address));
    }
    if let Ok(path) = text.parse::<Path>() {
        assert_eq!(path.to_string().parse(), Ok(path));
    }
    if let Some(record) = LockRecord::parse(&text) {
        _ = record.created_at();
        assert_eq!(LockRecord::parse(&record.to_json()), Some(record));
    }
});
