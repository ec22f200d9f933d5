//! Seeded runs of the real jobs, in worlds that keep changing and failing. Each ends by comparing with the truth.

mod audits;
mod findings;
mod routes;

/// What was wrong, if anything.
type Verdict = Result<(), String>;
