//! Shows that a provider launches and understands a state, without configuring it: `upgrade PLUGIN_DIR < STATE`.

use tfplugin::Installer;
use tfstate::Document;
use warden::ports::Plugin;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let Document::State(state) = tfstate::parse(std::io::read_to_string(std::io::stdin())?.as_bytes())? else {
        return Err("no state".into());
    };
    let folders = std::env::args().skip(1).map(Into::into).collect();
    let installer = Installer {
        config: Default::default(),
        folders,
        cache: std::env::temp_dir(),
        http: None,
        blobs: None,
        busy: Default::default(),
    };
    for object in state.managed() {
        let installed = installer.find(&Plugin { source: object.provider.source(), version: None }).await?;
        let upgraded = tfplugin::upgrade(&installed, std::env::vars_os().collect(), object).await;
        println!("{}", upgraded.map_err(|failure| failure.text)?);
    }
    Ok(())
}
