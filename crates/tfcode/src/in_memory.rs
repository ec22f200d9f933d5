//! A repository that is only text.

use std::collections::BTreeMap;

use crate::disk::{Disk, folder_of, is_within, name_of};
use crate::file::{joined, relative};

const TOP: &str = "/repository";

/// Each file's text, by its path.
#[derive(Clone, Default)]
pub struct InMemory(pub BTreeMap<String, String>);

impl<P: Into<String>, T: Into<String>> FromIterator<(P, T)> for InMemory {
    fn from_iter<I: IntoIterator<Item = (P, T)>>(files: I) -> Self {
        InMemory(files.into_iter().map(|(path, text)| (path.into(), text.into())).collect())
    }
}

impl Disk for InMemory {
    fn top(&self) -> String {
        TOP.into()
    }

    fn real(&self, path: &str) -> String {
        relative(TOP, &joined(TOP, path))
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.0.get(path).map(|text| text.clone().into())
    }

    fn under(&self, directory: &str) -> Vec<String> {
        self.0.keys().filter(|path| is_within(path, directory)).map(|path| relative(directory, path)).collect()
    }

    fn list(&self, directory: &str) -> Option<Vec<String>> {
        let names = self.0.keys().filter(|path| folder_of(path) == directory).map(|path| name_of(path).into());
        Some(names.collect::<Vec<_>>()).filter(|names| !names.is_empty())
    }
}
