//! Prints the outputs of the root module here that tfwarden can work out, for a comparison with `terraform console`.

use std::collections::BTreeMap;
use std::error::Error;

use tfcode::roots::Environment;
use tfcode::{Files, InMemory};

/// The arguments are the paths of its files.
fn main() -> Result<(), Box<dyn Error>> {
    let read = |path: String| std::fs::read_to_string(&path).map(|text| (path, text));
    let disk: InMemory = std::env::args().skip(1).map(read).collect::<Result<_, _>>()?;
    let environment =
        Environment { directory: ".".into(), workspace: Some("default".into()), ..Environment::default() };
    let outputs = environment.outputs(&Files::new(&disk))?;
    let known: BTreeMap<_, _> = outputs.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    println!("{}", serde_json::to_string(&known)?);
    Ok(())
}
