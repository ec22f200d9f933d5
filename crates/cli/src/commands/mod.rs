pub mod buckets;
pub mod deployment;
pub mod drift;
pub mod plan;
pub mod states;

/// A table cell.
fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}
