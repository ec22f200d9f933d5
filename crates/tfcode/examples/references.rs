//! Prints what each block of the initialised root module here uses, for a comparison with Terraform's own graph.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;

use tfcode::graph::Surroundings;
use tfcode::{Code, CodeError, File, Variables, files_to_load};

fn files_in(directory: &str) -> std::io::Result<Vec<File>> {
    let names = std::fs::read_dir(directory)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let names = names.collect::<std::io::Result<Vec<_>>>()?;
    let read = |name| {
        let path = format!("{directory}/{name}");
        std::fs::read(&path).map(|bytes| File::new(path, &bytes))
    };
    files_to_load(&names, true).into_iter().map(read).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let manifest = std::fs::read_to_string(".terraform/modules/modules.json")?;
    let code = Code::load(&manifest, |_, directory| {
        files_in(directory).map_err(|error| CodeError::Unreadable(error.to_string()))
    })?;
    let graph = code.graph(&Surroundings {
        variables: &Variables::default(),
        settings: Vec::new(),
        directory: "",
        read_file: &|_| None,
        hash: &|parts| format!("{parts:?}"),
    });
    let uses: BTreeMap<_, BTreeSet<_>> =
        graph.0.iter().map(|(address, node)| (address, node.uses.iter().map(|one| &one.address).collect())).collect();
    println!("{}", serde_json::to_string(&uses)?);
    Ok(())
}
