//! The commands that a revert prints. Each repeats the flags that it needs of those that were given.

use rules::steps::command;

use crate::app::App;
use crate::args::Revert;

pub struct Suggestions<'a> {
    given: &'a Revert,
    /// Those that say how to reach the cloud and the state.
    shared: Vec<String>,
}

fn flag(name: &str, value: &impl ToString) -> [String; 2] {
    [name.into(), value.to_string()]
}

impl<'a> Suggestions<'a> {
    pub fn new(app: &App, given: &'a Revert, is_locking_known: bool) -> Self {
        let mut shared = app.flags.clone();
        shared.extend(given.plugins.plugin_dir.iter().flat_map(|folder| flag("--plugin-dir", &folder.display())));
        let table = given.table.lock_table.clone().or((!is_locking_known).then(|| "TABLE".into()));
        shared.extend(table.iter().flat_map(|table| flag("--lock-table", table)));
        shared.extend(given.no_lock_table.then(|| "--no-lock-table".into()));
        shared.extend(given.role.iter().flat_map(|role| flag("--role", role)));
        shared.extend(given.account.iter().flat_map(|account| flag("--account", account)));
        Suggestions { given, shared }
    }

    fn applying(&self, own: Vec<String>, last: &[String]) -> String {
        let mut words = vec!["tfwarden", "revert"];
        words.extend(own.iter().chain(&self.shared).map(String::as_str).chain(["--apply"]));
        words.extend((!last.is_empty()).then_some("--").into_iter().chain(last.iter().map(String::as_str)));
        command(&words)
    }

    fn on_the_state(&self, addresses: &[String], items: &[String]) -> Vec<String> {
        let mut words: Vec<_> = self.given.state.iter().map(ToString::to_string).collect();
        words.extend(self.given.undo.iter().flat_map(|name| flag("--undo", name)));
        words.extend(addresses.iter().flat_map(|address| flag("--address", address)));
        words.extend(items.iter().flat_map(|item| flag("--item", item)));
        words.extend(self.given.code.iter().flat_map(|folder| flag("--code", &folder.display())));
        words
    }

    /// Does what the preview with this fingerprint showed.
    pub fn as_previewed(&self, fingerprint: &str) -> String {
        let mut words = self.on_the_state(&self.given.addresses, &self.given.items);
        words.push(format!("--expect={fingerprint}"));
        self.applying(words, &self.given.arguments)
    }

    pub fn for_item(&self, address: &str, item: &str) -> String {
        self.applying(self.on_the_state(&[address.into()], &[item.into()]), &self.given.arguments)
    }

    pub fn to_undo(&self, name: &str) -> String {
        self.applying(flag("--undo", &name).into(), &[])
    }
}
