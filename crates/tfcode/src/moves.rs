//! Where `moved` blocks put the objects of a state.

use tfstate::Address;

use crate::code::{Code, prefix};
use crate::eval::declared::lies_within;

/// Chains of moves are short, and a circle is an error.
const LONGEST_CHAIN: usize = 20;

/// One `moved` block. Its ends are addresses within its module.
pub struct Move {
    /// The call that holds it, with no instance keys: `module.a.`
    module: String,
    from: String,
    to: String,
}

/// As Terraform prints it.
fn usual(expression: &hcl_edit::expr::Expression) -> String {
    let text = expression.as_str().map_or_else(|| expression.to_string(), String::from);
    let text = text.split(['#', '\n']).next().filter(|_| !text.contains('"')).unwrap_or(&text).trim();
    let within = format!("{text}.a.b").parse::<Address>().map(|address| address.resource.module.clone());
    within.ok().or_else(|| Some(text.parse::<Address>().ok()?.to_string())).unwrap_or_else(|| text.into())
}

impl Code {
    pub fn moves(&self) -> Vec<Move> {
        let mut moves = Vec::new();
        for (key, call) in &self.calls {
            for one in call.module.blocks.get("moved").into_iter().flat_map(|layers| &layers.0) {
                let end = |name: &str| Some(usual(&one.block.body.get_attribute(name)?.value));
                moves.extend(end("from").zip(end("to")).map(|(from, to)| Move { module: prefix(key), from, to }));
            }
        }
        moves
    }
}

impl Move {
    fn applied_to(&self, address: &str) -> Option<String> {
        let is_its_module = |end: &usize| {
            let inner = format!("{}a.b", &address[..*end]).parse::<Address>();
            inner.is_ok_and(|inner| inner.resource.config_address() == format!("{}a.b", self.module))
        };
        let mut ends = std::iter::once(0).chain(address.match_indices('.').map(|(at, _)| at + 1));
        let end = ends.find(|end| lies_within(&address[*end..], &self.from) && is_its_module(end))?;
        let rest = &address[end + self.from.len()..];
        // Where either end has a key, the block is about one instance.
        let is_of_one = self.from.ends_with(']') || self.to.ends_with(']');
        (!(is_of_one && rest.starts_with('['))).then(|| format!("{}{}{rest}", &address[..end], self.to))
    }
}

/// `None` if no block moves it.
pub fn moved_to(address: &str, moves: &[Move]) -> Option<String> {
    let next = |address: &String| moves.iter().find_map(|one| one.applied_to(address));
    std::iter::successors(Some(address.to_string()), next).skip(1).take(LONGEST_CHAIN).last()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_move_applies_in_every_instance_of_its_module_and_chains() {
        let one = |module: &str, from: &str, to: &str| Move { module: module.into(), from: from.into(), to: to.into() };
        let moves =
            [one("", "module.a", "module.b"), one("module.b.", "t.x", "t.x[0]"), one("", "t.y[0]", "t.y[\"k\"]")];
        assert_eq!(moved_to("module.a[\"p.q\"].t.x", &moves).unwrap(), "module.b[\"p.q\"].t.x[0]");
        assert_eq!(moved_to("t.y[0]", &moves).unwrap(), "t.y[\"k\"]");
        assert_eq!(["t.x", "module.b.t.x[0]", "module.ab.t.x"].map(|one| moved_to(one, &moves)), [None, None, None]);
    }
}
