//! Writes values as code, and puts them into the text of a file.

pub mod layout;
pub mod print;
pub mod splice;
