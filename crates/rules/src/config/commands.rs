//! Suggested commands that depend on a state's settings.

use super::resolve::StateSettings;
use crate::steps::{NextStep, Tool, command, quoted};
use crate::{Location, Span};

impl StateSettings {
    /// Runs the state's own tool, in its directory and workspace.
    pub fn terraform_step(&self, purpose: &str, arguments: &[&str]) -> NextStep {
        let mut purpose = purpose.to_string();
        let mut line = String::new();
        if let Some(directory) = &self.directory {
            line += &format!("cd {} && ", quoted(directory));
        }
        if let Some(workspace) = &self.workspace {
            line += &format!("TF_WORKSPACE={} ", quoted(workspace));
        }
        line += &format!("{} {}", self.command.as_deref().unwrap_or("terraform"), command(arguments));
        if self.may_be_workspace {
            purpose += " (in its workspace, if it has one)";
        }
        if matches!(arguments.first(), Some(&("plan" | "apply"))) {
            line.extend(self.var_files.iter().map(|file| format!(" {}", quoted(&format!("-var-file={file}")))));
            let given = self.code.iter().flat_map(|code| &code.checkout.variables);
            let variables: Vec<_> = given.map(|name| name.replace(':', "")).collect();
            if !variables.is_empty() {
                purpose += &format!(" (add -var for {}, as in the last apply)", variables.join(", "));
            }
        }
        NextStep::run(&purpose, Tool::Terraform, line)
    }

    /// It only previews.
    pub fn accept_step(&self, state: &Location, address: &str) -> NextStep {
        let url = state.to_string();
        let arguments = vec!["accept", &url, "--code", self.directory.as_deref().unwrap_or("."), "--address", address];
        let place = if self.directory.is_some() { "" } else { ", run this beside the code" };
        self.step_with_var_files(&format!("To accept it{place}"), arguments)
    }

    /// With no `id`, it is for all that the code declares.
    pub fn adopt_step(&self, purpose: &str, id: Option<&str>) -> NextStep {
        let mut arguments = vec!["adopt", "--code", self.directory.as_deref().unwrap_or(".")];
        arguments.extend(id.into_iter().flat_map(|id| ["--id", id]));
        let place = if self.directory.is_some() { "" } else { " (run this beside the code)" };
        self.step_with_var_files(&format!("{purpose}{place}"), arguments)
    }

    /// With no `items`, it only previews.
    pub fn revert_step(&self, state: &Location, address: &str, items: &[&str]) -> NextStep {
        let url = state.to_string();
        let mut arguments = vec!["revert", &url, "--address", address];
        arguments.extend(items.iter().flat_map(|item| ["--item", item]));
        arguments.extend(self.lock_table_flag());
        if items.is_empty() {
            return NextStep::tfwarden("To see what a revert would do", &arguments);
        }
        arguments.push("--apply");
        NextStep::tfwarden("To revert it with no checkout", &arguments)
    }

    /// `name` is that of a saved revert.
    pub fn undo_step(&self, name: &str) -> NextStep {
        let arguments = [&["revert", "--undo", name], &self.lock_table_flag()[..], &["--apply"]];
        NextStep::tfwarden("If the change was needed, put it back", &arguments.concat())
    }

    /// Releases a state's lock, whatever the workspace, if it has been idle for so long.
    pub fn reap_step(&self, purpose: &str, state: &Location, idle: Span) -> NextStep {
        let url = state.to_string();
        let idle = idle.to_string().replace(' ', "");
        let arguments = [&["reap", &url], &self.lock_table_flag()[..], &["--older-than", &idle, "--apply"]];
        NextStep::tfwarden(purpose, &arguments.concat())
    }

    fn step_with_var_files(&self, purpose: &str, own: Vec<&str>) -> NextStep {
        let var_files: Vec<_> = self.var_files.iter().map(|file| format!("-var-file={file}")).collect();
        let mut arguments = own;
        arguments.extend((!var_files.is_empty()).then_some("--"));
        arguments.extend(var_files.iter().map(String::as_str));
        NextStep::tfwarden(purpose, &arguments)
    }

    fn lock_table_flag(&self) -> Vec<&str> {
        self.lock_table.iter().flat_map(|table| ["--lock-table", table]).collect()
    }
}
