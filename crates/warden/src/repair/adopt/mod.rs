//! `adopt`: works out the `import` blocks, and any new code, that bring live objects into a state. It writes no file.

mod declared;
mod finder;
mod job;
mod named;
mod naming;
mod new_code;
mod proving;

pub use job::{Adopting, adopt};
pub use proving::Adopted;
