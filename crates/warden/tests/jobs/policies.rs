//! The emulator ignores `dynamodb:LeadingKeys`, so here every write of every test is held to the module's policies.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use hcl_edit::expr::Expression;
use hcl_edit::structure::Body;

/// The partitions that each role may write.
static GRANTS: LazyLock<BTreeMap<String, Vec<String>>> = LazyLock::new(|| {
    let file: Body = include_str!("../../../../terraform/policies.tf").parse().unwrap();
    let locals = &file.get_blocks("locals").next().unwrap().body;
    let roles = locals.get_attribute("partitions").unwrap().value.as_object().unwrap();
    roles.iter().map(|(role, list)| (role.as_ident().unwrap().as_str().into(), strings(locals, list.expr()))).collect()
});

/// Evaluates a list, a `concat` of lists, or a local that holds one.
fn strings(locals: &Body, expression: &Expression) -> Vec<String> {
    match expression {
        Expression::String(text) => vec![text.as_str().into()],
        Expression::Array(items) => items.iter().flat_map(|item| strings(locals, item)).collect(),
        Expression::FuncCall(call) => call.args.iter().flat_map(|list| strings(locals, list)).collect(),
        other => strings(
            locals,
            &locals.get_attribute(other.to_string().trim().strip_prefix("local.").unwrap()).unwrap().value,
        ),
    }
}

pub fn may_write(role: &str, partition: &str) {
    assert!(
        GRANTS[role].iter().any(|granted| granted == partition),
        "policies.tf does not let {role} write {partition}"
    );
}

#[test]
#[should_panic(expected = "does not let lock-reaper write cursor")]
fn a_write_that_is_not_granted_fails_its_test() {
    may_write("lock-reaper", "outbox");
    may_write("lock-reaper", "cursor");
}
