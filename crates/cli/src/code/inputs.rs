//! The variables that an apply was given, from wherever Terraform takes them.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};
use tfcode::roots::Input;
use tfcode::{Disk, File, Variables};

#[derive(Default)]
pub struct Inputs {
    pub variables: Variables,
    /// As they were given.
    pub var_files: Vec<String>,
    /// Of those given with `-var`.
    pub names: Vec<String>,
    /// Every `-var` and `-var-file`, in order.
    pub arguments: Vec<String>,
    /// The same, after every `TF_VAR_`. A file's path is as it was given.
    pub given: Vec<Input>,
}

/// A device or a pipe has no length, so the limit is on what is read.
pub fn read_bytes(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match std::fs::File::open(path)?.take(tfcode::MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 {
        length if length > tfcode::MAX_FILE_BYTES => Err(std::io::Error::other("it is larger than the limit of 64 MB")),
        _ => Ok(bytes),
    }
}

pub fn read_file(directory: &Path, path: &str) -> Result<File> {
    let whole = directory.join(path);
    Ok(File::new(path.into(), &read_bytes(&whole).with_context(|| format!("could not read {}", whole.display()))?))
}

/// Of the files in a directory, in order.
pub fn file_names(directory: &Path) -> Result<Vec<String>> {
    let entries = std::fs::read_dir(directory).with_context(|| format!("could not read {}", directory.display()))?;
    let files = entries.flatten().filter(|entry| entry.path().is_file());
    let mut names: Vec<_> = files.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    Ok(names)
}

/// The name and text of each `TF_VAR_`.
pub fn exported() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os()
        .filter_map(|(name, text)| Some((name.to_str()?.strip_prefix("TF_VAR_")?.into(), text.into_string().ok()?)))
}

/// The arguments as Terraform will have them.
pub fn with_environment(command: &str, arguments: &[String]) -> Vec<String> {
    let names = [format!("TF_CLI_ARGS_{command}"), "TF_CLI_ARGS".into()];
    names
        .iter()
        .filter_map(|name| shlex::split(&std::env::var(name).ok()?))
        .flatten()
        .chain(arguments.iter().cloned())
        .collect()
}

impl Inputs {
    /// `directory` is where they were given.
    pub fn in_repository(&self, copy: &impl Disk, directory: &Path) -> Vec<Input> {
        let whole = |path: &String| std::path::absolute(directory.join(path)).unwrap_or_default();
        let input = |input: &Input| match input {
            Input::VarFile(path) => Input::VarFile(copy.real(&whole(path).to_string_lossy())),
            other => other.clone(),
        };
        self.given.iter().map(input).collect()
    }

    /// `command` is `apply` or `plan`. Its other flags say nothing about the code, and are passed over.
    pub fn of(directory: &Path, command: &str, arguments: &[String]) -> Result<Self> {
        let mut inputs = Inputs::default();
        for (name, text) in exported() {
            inputs.variables.add_text(&name, &text);
            inputs.given.push(Input::Exported { name, text });
        }
        let names = file_names(directory)?;
        let usual = names.iter().filter(|name| name.trim_end_matches(".json") == "terraform.tfvars");
        for name in usual.chain(names.iter().filter(|name| name.trim_end_matches(".json").ends_with(".auto.tfvars"))) {
            inputs.variables.add_file(read_file(directory, name)?)?;
        }
        let all = with_environment(command, arguments);
        let mut words = all.iter().map(String::as_str);
        while let Some(word) = words.next() {
            let (flag, value) = word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
            let mut value = || value.or_else(|| words.next()).with_context(|| format!("{flag} needs a value"));
            match flag.strip_prefix('-').map(|name| name.trim_start_matches('-')) {
                Some("var-file") => {
                    let path = value()?;
                    inputs.variables.add_file(read_file(directory, path)?)?;
                    inputs.given.push(Input::VarFile(path.into()));
                    inputs.arguments.push(format!("-var-file={path}"));
                    inputs.var_files.push(path.into());
                }
                Some("var") => {
                    let Some((name, text)) = value()?.split_once('=') else { bail!("give -var as NAME=VALUE") };
                    inputs.variables.add_text(name, text);
                    inputs.arguments.push(format!("-var={name}={text}"));
                    inputs.names.push(name.into());
                    inputs.given.push(Input::Flag { name: name.into(), text: text.into() });
                }
                _ => {}
            }
        }
        Ok(inputs)
    }
}
