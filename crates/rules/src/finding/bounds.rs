//! Keeps a finding small enough for a record and an alert.

use super::model::Finding;
use crate::shortened;

pub const CHANGES_KEPT: usize = 20;
pub const ADDRESS_CHARS: usize = 1500;
const ADDRESSES_KEPT: usize = 50;
/// With every text at its limit and no list at all, a finding is still smaller than this.
const MAX_BYTES: usize = 60_000;

impl Finding {
    pub fn json_bytes(&self) -> usize {
        serde_json::to_string(self).map_or(0, |json| json.len())
    }

    pub fn bounded(self) -> Self {
        self.cut_to(MAX_BYTES)
    }

    /// For a message that is smaller than an alert.
    pub fn bounded_to(self, bytes: usize) -> Self {
        let cut = self.cut_to(bytes);
        if cut.json_bytes() <= bytes {
            return cut;
        }
        let short = |text: &String| shortened(text, 200);
        let address = cut.address.as_ref().map(short);
        let owner = cut.owner.as_ref().map(short);
        let message = short(&cut.message);
        Finding {
            message,
            address,
            owner,
            import_block: None,
            output: None,
            code: None,
            lock: None,
            truncated: true,
            ..cut
        }
    }

    fn cut_to(mut self, bytes: usize) -> Self {
        let mut cut = false;
        let mut shorten = |text: &mut String, max| {
            let short = shortened(text, max);
            cut |= short != *text;
            *text = short;
        };
        shorten(&mut self.message, 2000);
        for text in [&mut self.address, &mut self.import_block, &mut self.owner, &mut self.output].into_iter().flatten()
        {
            shorten(text, ADDRESS_CHARS);
        }
        if let Some(code) = &mut self.code {
            shorten(&mut code.file, ADDRESS_CHARS);
            code.url.take_if(|url| url.len() > ADDRESS_CHARS);
        }
        for list in [&mut self.added, &mut self.removed, &mut self.addresses] {
            list.iter_mut().take(ADDRESSES_KEPT).for_each(|address| shorten(address, 300));
        }
        for one in self.related.iter_mut().take(ADDRESSES_KEPT) {
            [&mut one.address, &mut one.from].into_iter().flatten().for_each(|address| shorten(address, 300));
        }
        for one in self.secrets.iter_mut().take(ADDRESSES_KEPT) {
            [&mut one.address, &mut one.path].into_iter().for_each(|text| shorten(text, 300));
        }
        for change in self.changes.iter_mut().take(CHANGES_KEPT) {
            shorten(&mut change.path, 300);
            change.summary.iter_mut().for_each(|summary| shorten(summary, 600));
        }
        for value in self.changes.iter_mut().take(CHANGES_KEPT).flat_map(|one| [&mut one.before, &mut one.after]) {
            let text = value.to_string();
            if text.len() > 1200 {
                (*value, cut) = (shortened(&text, 400).into(), true);
            }
        }
        let items = self.items();
        // A command that was cut short could do something else, so a long one is left out.
        self.next_steps.retain(|step| step.to_string().len() < 4000);
        self.changes.truncate(CHANGES_KEPT);
        for most in [ADDRESSES_KEPT, 10, 2, 0] {
            [&mut self.added, &mut self.removed, &mut self.addresses].into_iter().for_each(|list| list.truncate(most));
            self.next_steps.truncate(most);
            self.changes.truncate(most);
            self.related.truncate(most);
            self.secrets.truncate(most);
            if self.json_bytes() <= bytes {
                break;
            }
        }
        self.truncated |= cut || self.items() < items;
        self
    }

    fn items(&self) -> usize {
        self.added.len()
            + self.removed.len()
            + self.addresses.len()
            + self.next_steps.len()
            + self.changes.len()
            + self.related.len()
            + self.secrets.len()
    }
}
