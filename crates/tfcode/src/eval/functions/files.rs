//! The functions that read files.

use std::sync::Arc;

use hcl_edit::template::Template;

use crate::eval::{Data, Origin, Scope, Site, Val};
use crate::file::{File, joined};

impl Scope<'_> {
    pub(in crate::eval) fn text_of(&self, file: &Arc<File>) -> Val {
        let site = Site { file: file.clone(), range: 0..file.text.len(), home: self.home.clone() };
        Val::new(Data::Text(file.text.clone()), Origin::FileText(site))
    }

    pub(super) fn file_function(&self, name: &str, arguments: &[Val]) -> Option<Val> {
        let world = &self.evaluator.world;
        let path = arguments.first()?.as_text().filter(|path| !path.starts_with('~'));
        match (name, path.as_deref().and_then(|path| path.trim_end_matches('/').rsplit_once('/'))) {
            ("basename", Some((_, last))) => return Some(Val::text(last)),
            ("dirname", Some((folder, _))) if !folder.is_empty() && !path.as_ref()?.ends_with('/') => {
                return Some(Val::text(joined("", folder)));
            }
            _ if !name.starts_with("file") && name != "templatefile" => return None,
            _ => {}
        }
        let files = world.files?;
        let Some(path) = path.filter(|_| name != "fileset") else {
            files.note_an_unknown_read();
            return None;
        };
        let file = world.directories.iter().find_map(|directory| files.file(&joined(directory, &path)));
        match (name, file, arguments) {
            ("fileexists", file, _) => Some(Val::bool(file.is_some())),
            (_, None, _) => Some(Val::error()),
            ("file", Some(file), _) => Some(self.text_of(&file)),
            ("templatefile", Some(file), [_, names])
                if let Some((template, all)) = file.text.parse::<Template>().ok().zip(names.as_map()) =>
            {
                let scope = all.keys().fold(self.in_file(&file), |scope, name| scope.with(name, names.get(name)));
                Some(scope.template_file(&template))
            }
            (_, Some(file), _) => Some(Val::unknown((name, &file.text), arguments)),
        }
    }
}
