pub mod buckets;
pub mod deployment;
pub mod drift;
pub mod plan;
pub mod restore;
pub mod scan;
pub mod states;
