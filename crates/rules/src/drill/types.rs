//! What came of reading one object of a type.

use serde::{Deserialize, Serialize};

use crate::Cause;

/// Apart from the account, it holds nothing of the user's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TypeRead {
    pub account: String,
    #[serde(rename = "type")]
    pub type_name: String,
    /// Why a scan would leave it unchecked. `None` if it was read.
    pub cause: Option<Cause>,
    pub cure: Option<String>,
}

impl TypeRead {
    /// A failure's text may quote secrets, so only the name of an action is taken from it.
    pub fn new(account: String, type_name: String, failure: Option<(Cause, &str)>) -> Self {
        let cure = failure.map(|(cause, text)| match denied_action(text).filter(|_| cause == Cause::Denied) {
            Some(action) => {
                format!("Add \"{action}\" to reader_also_allow, or to also_allow of that account's reader role.")
            }
            None if text.contains("customer managed key") => "Set decrypt_lambda_variables on the reader role.".into(),
            None => cause.advice().into(),
        });
        TypeRead { account, type_name, cause: failure.map(|(cause, _)| cause), cure }
    }
}

fn denied_action(error: &str) -> Option<&str> {
    let action = error.split_once("to perform: ")?.1.split_whitespace().next()?;
    let (service, name) = action.split_once(':')?;
    let is_a_name = |part: &str| part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    (is_a_name(service) && is_a_name(name)).then_some(action)
}

/// Calls the accounts 1, 2 and so on. The reads are in the order of their accounts.
pub fn without_accounts(reads: &[TypeRead]) -> Vec<TypeRead> {
    let accounts = reads.chunk_by(|one, next| one.account == next.account).zip(1..);
    let renamed = accounts.flat_map(|(reads, number): (_, u32)| {
        reads.iter().map(move |read| TypeRead { account: format!("account {number}"), ..read.clone() })
    });
    renamed.collect()
}
