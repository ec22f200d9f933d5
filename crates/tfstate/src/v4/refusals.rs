//! The first reason for which each tool would refuse a state. They differ in a few corners.

#[derive(Default)]
pub(crate) struct Refusals {
    terraform: Option<String>,
    opentofu: Option<String>,
    /// It names OpenTofu's registry, or has providers on its instances, so OpenTofu is the judge.
    pub is_opentofu: bool,
}

impl Refusals {
    pub fn by_terraform(&mut self, reason: impl FnOnce() -> String) {
        self.terraform.get_or_insert_with(reason);
    }

    pub fn by_opentofu(&mut self, reason: impl FnOnce() -> String) {
        self.opentofu.get_or_insert_with(reason);
    }

    pub fn by_both(&mut self, reason: impl Fn() -> String) {
        self.by_terraform(&reason);
        self.by_opentofu(reason);
    }

    pub fn reason(self) -> Option<String> {
        if self.is_opentofu { self.opentofu } else { self.terraform }
    }
}
