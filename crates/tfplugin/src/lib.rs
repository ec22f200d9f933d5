//! Installs, launches, reads from, writes through and proxies Terraform providers.

mod install;
mod pool;
mod process;
pub mod proxy;
mod quick_copy;
mod registry;
mod schemas;
mod session;
mod trimmed;
mod wire;
mod writer;

pub use install::{Installed, Installer, major_version};
pub use pool::Pool;
pub use session::upgrade;
pub use writer::Writer;
