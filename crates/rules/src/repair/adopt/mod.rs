//! What `adopt` decides: which live object a block stands for, and what code stands for an object.

mod arguments;
mod left;
mod matching;
mod naming;
mod variables;

pub use arguments::Arguments;
pub use left::Left;
pub use matching::{Child, Lookup, Wanted, children_of, is_same_object};
pub use naming::{Named, free_address, names_for_references};
pub use variables::Variables;
