//! The command line. Every name here is public.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use jiff::Timestamp;
use rules::{Globs, Location, Span};

use crate::period;

const EXIT_CODES: &str = "A STATE is a file, - for standard input, or a URL: s3://BUCKET/KEY, gs://BUCKET/KEY or az://CONTAINER/KEY.\n\
    Exit codes: 0 nothing found, 1 error, 2 findings, 3 nothing found but something could not be checked.";

/// Checks Terraform states, finds drift and clears stale locks
#[derive(Parser)]
#[command(name = "tfwarden", version, after_help = EXIT_CODES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// A TOML or JSON file, or an s3:// URL
    #[arg(long, global = true, env = "TFWARDEN_CONFIG", value_name = "PATH", help_heading = "Global options")]
    pub config: Option<String>,
    #[arg(
        long,
        global = true,
        value_enum,
        ignore_case = true,
        default_value = "text",
        help_heading = "Global options"
    )]
    pub format: Format,
    /// The AWS profile
    #[arg(long, global = true, help_heading = "Global options")]
    pub profile: Option<String>,
    /// The AWS region, where nothing else gives one
    #[arg(long, global = true, help_heading = "Global options")]
    pub region: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    /// For review and accept only
    Markdown,
    /// For inventory only
    Csv,
}

#[derive(Subcommand)]
pub enum Command {
    /// Look at an existing bucket, and print the module block that watches it
    Init {
        bucket: Location,
        #[command(flatten)]
        table: LockTable,
    },
    /// Prove the deployment: stage a bad write, a stale lock and a drift, and try every route, role and feed
    Drill {
        /// How long to wait for each alert
        #[arg(long, default_value = "90s", value_name = "TIME")]
        timeout: Span,
    },
    /// Say what a state file is, and list its addresses
    Inspect { state: Location },
    /// Judge a version against the one before: OLD and NEW, or the latest of one STATE
    Check {
        state: Location,
        new: Option<Location>,
        #[command(flatten)]
        table: LockTable,
        #[command(flatten)]
        plugins: Plugins,
    },
    /// List a state's versions, each with its verdict
    History {
        state: Location,
        /// How many of the newest versions to judge
        #[arg(long, default_value_t = 50)]
        limit: usize,
        #[command(flatten)]
        plugins: Plugins,
    },
    /// Compare two versions, or two environments. Name a version as STATE?versionId=ID
    Diff {
        a: Location,
        b: Location,
        #[command(flatten)]
        plugins: Plugins,
    },
    /// Put an earlier version back
    Restore(Restore),
    /// Check a bucket's settings, digests and locking, and repair digests
    Doctor(Doctor),
    /// List the locks, and what will happen to each
    Locks {
        bucket: Location,
        #[command(flatten)]
        table: LockTable,
    },
    /// Release expired locks
    Reap {
        bucket: Location,
        #[command(flatten)]
        table: LockTable,
        /// One limit on idle time for every lock, such as 2h
        #[arg(long, value_name = "TIME")]
        older_than: Option<Span>,
        /// Release them. Without this, nothing is changed
        #[arg(long)]
        apply: bool,
    },
    /// Compare states, or every state under a prefix, with the cloud
    Drift(Drift),
    /// After an apply: tell the deployment about the code in this directory, or in every root below it
    Record {
        /// Run tofu to check that the code is applied, whatever the dependency lock file suggests
        #[arg(long)]
        tofu: bool,
        /// The apply's -var and -var-file arguments
        #[arg(last = true)]
        arguments: Vec<String>,
    },
    /// Say what a plan would undo, absorb or destroy
    Review(Review),
    /// Put the cloud back to the state, where the evidence allows
    Revert(Revert),
    /// Edit the code to match the cloud
    Accept(Accept),
    /// List a repository's roots and their environments, with the state of each
    Roots {
        #[arg(default_value = ".")]
        directory: PathBuf,
        /// Only those that the changes since this branch or commit bear on, each after those whose state it reads
        #[arg(long, value_name = "REF")]
        since: Option<String>,
    },
    /// Check across states: what is managed twice, stale, secret or orphaned
    Audit(Audit),
    /// Say which state and address manage an id, ARN or name, and what else refers to it
    Owner {
        text: String,
        /// By default, those of the configuration
        buckets: Vec<Location>,
    },
    /// List the changes to one resource, and who made them
    Blame {
        state: Location,
        address: String,
        /// How many of the newest versions to look at
        #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u16).range(1..))]
        limit: u16,
    },
    /// List every managed resource and state, or the findings of a period
    Inventory(Inventory),
    /// Ask the deployment to scan a state, a prefix, or everything
    Scan {
        state: Option<Location>,
        /// Return once every resource has been read
        #[arg(long)]
        wait: bool,
        /// How long to wait
        #[arg(long, default_value = "1h", value_name = "TIME")]
        timeout: Span,
    },
    /// Show what the deployment knows
    Status,
    /// Write what the deployment knows as one HTML page
    Report {
        /// The file, or - for standard output
        #[arg(long, short, default_value = "tfwarden-report.html")]
        output: PathBuf,
    },
    /// Quiet open findings, by id or by filter. An acknowledged lock is not released
    Ack(Ack),
    /// Quiet states for a while, and keep their locks. --for 0 ends a mute
    Mute {
        glob: String,
        #[arg(long = "for", value_name = "TIME")]
        length: Span,
        #[arg(long)]
        reason: String,
    },
    /// Run a plan that skips the reads which a recent scan has made
    Plan(Plan),
    /// Print -target arguments for what drifted and what depends on it
    Targets(Targets),
    /// Print a completion script for a shell
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct LockTable {
    /// The DynamoDB table that holds the locks and digests
    #[arg(long, value_name = "TABLE")]
    pub lock_table: Option<String>,
}

#[derive(Args)]
pub struct Plugins {
    /// Take providers from here alone. It is laid out as for terraform init -plugin-dir
    #[arg(long, value_name = "DIR")]
    pub plugin_dir: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Drift {
    /// By default, the state of the directory's backend
    pub states: Vec<Location>,
    /// The directory with the code, or the top of a repository for all its environments. Unapplied code is found too
    #[arg(long, value_name = "DIR")]
    pub code: Option<PathBuf>,
    #[command(flatten)]
    pub plugins: Plugins,
    /// Also name what none of these states owns
    #[arg(long)]
    pub unmanaged: bool,
    /// Reads at a time [default: 64]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    pub concurrency: Option<u16>,
    #[command(flatten)]
    pub table: LockTable,
    /// The code's -var and -var-file arguments
    #[arg(last = true)]
    pub arguments: Vec<String>,
}

#[derive(Args)]
pub struct Review {
    /// A saved plan, its terraform show -json, or - for standard input
    pub plan: PathBuf,
    /// The plan's state, which its JSON does not name
    #[arg(long)]
    pub state: Option<Location>,
    #[command(flatten)]
    pub plugins: Plugins,
}

#[derive(Args)]
pub struct Revert {
    #[arg(required_unless_present = "undo")]
    pub state: Option<Location>,
    /// Only this resource or module, whose values are then set back even if they are not critical. It may be given several times
    #[arg(long = "address", value_name = "ADDRESS")]
    pub addresses: Vec<String>,
    /// Only this change, on your word, by the id that a preview or an alert gives. It may be given several times
    #[arg(long = "item", value_name = "ID", value_delimiter = ',')]
    pub items: Vec<String>,
    /// Take back the revert that printed this name
    #[arg(long, value_name = "NAME", conflicts_with_all = ["state", "addresses", "items", "code", "arguments"])]
    pub undo: Option<String>,
    /// An initialised directory with the code, which settles what Terraform sets and what it ignores
    #[arg(long, value_name = "DIR")]
    pub code: Option<PathBuf>,
    /// The account that the state is in, where the state does not say
    #[arg(long, value_name = "ID")]
    pub account: Option<String>,
    #[command(flatten)]
    pub plugins: Plugins,
    #[command(flatten)]
    pub table: LockTable,
    /// This state has no DynamoDB table
    #[arg(long, conflicts_with = "lock_table")]
    pub no_lock_table: bool,
    /// A role to make the changes with
    #[arg(long, value_name = "ARN")]
    pub role: Option<String>,
    /// Go on only if the changes are still those of the preview that printed this
    #[arg(long, value_name = "FINGERPRINT")]
    pub expect: Option<String>,
    /// Change the cloud. Without this, nothing is changed
    #[arg(long)]
    pub apply: bool,
    /// The code's -var and -var-file arguments
    #[arg(last = true)]
    pub arguments: Vec<String>,
}

#[derive(Args)]
pub struct Accept {
    pub state: Location,
    /// An initialised directory with the code
    #[arg(long, value_name = "DIR")]
    pub code: PathBuf,
    /// Only this resource or module. It may be given several times
    #[arg(long = "address", value_name = "ADDRESS")]
    pub addresses: Vec<String>,
    #[command(flatten)]
    pub plugins: Plugins,
    /// Prove the edits by a plan, and write them. Without this, nothing is changed
    #[arg(long)]
    pub apply: bool,
    /// Plan with OpenTofu. By default, the lock file decides
    #[arg(long)]
    pub tofu: bool,
    /// The code's -var and -var-file arguments
    #[arg(last = true)]
    pub arguments: Vec<String>,
}

#[derive(Args)]
pub struct Audit {
    /// By default, those of the configuration
    pub buckets: Vec<Location>,
    #[command(flatten)]
    pub plugins: Plugins,
    #[command(flatten)]
    pub table: LockTable,
    /// Look for what has left a state since then, such as 7d or 2026-01-31
    #[arg(long, default_value = "30d", value_name = "WHEN", value_parser = period::start)]
    pub since: Timestamp,
}

#[derive(Args)]
pub struct Inventory {
    /// By default, those of the configuration
    pub buckets: Vec<Location>,
    /// List the deployment's findings instead, with how long each was open and who acknowledged it
    #[arg(long)]
    pub findings: bool,
    /// Only findings that were open after this, such as 7d or 2026-01-31
    #[arg(long, value_name = "WHEN", value_parser = period::start, requires = "findings")]
    pub since: Option<Timestamp>,
    /// Only findings that were open before this
    #[arg(long, value_name = "WHEN", value_parser = period::end, requires = "findings")]
    pub until: Option<Timestamp>,
}

#[derive(Args)]
pub struct Restore {
    pub state: Location,
    /// The version to put back
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    pub version: String,
    #[command(flatten)]
    pub table: LockTable,
    /// This state has no DynamoDB table
    #[arg(long, conflicts_with = "lock_table")]
    pub no_lock_table: bool,
    /// Go on only if this is still the current version
    #[arg(long, value_name = "CURRENT", allow_hyphen_values = true)]
    pub expect: Option<String>,
    /// Write it. Without this, nothing is changed
    #[arg(long)]
    pub apply: bool,
}

#[derive(Args)]
pub struct Doctor {
    /// Name one state's key to allow the removal of its orphaned digest
    pub bucket: Location,
    #[command(flatten)]
    pub table: LockTable,
    /// Repair wrong digests. Without this, nothing is changed
    #[arg(long)]
    pub apply: bool,
    /// Have the deployment send a test alert
    #[arg(long)]
    pub test_alert: bool,
}

fn glob(text: &str) -> Result<Globs, String> {
    Globs::new([text])
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("which").required(true).multiple(true))]
pub struct Ack {
    #[arg(group = "which", value_name = "ID")]
    pub ids: Vec<String>,
    #[arg(long, group = "which", value_name = "GLOB", value_parser = glob)]
    pub state: Option<Globs>,
    #[arg(long, group = "which", value_name = "GLOB", value_parser = glob)]
    pub address: Option<Globs>,
    #[arg(long, group = "which")]
    pub kind: Option<String>,
    #[arg(long, default_value = "")]
    pub reason: String,
    /// Alert again after this long, if it is still open. 0 ends an acknowledgement
    #[arg(long = "for", value_name = "TIME")]
    pub length: Option<Span>,
}

#[derive(Args)]
pub struct Targets {
    /// By default, the state of the initialised backend
    pub state: Option<Location>,
    #[command(flatten)]
    pub plugins: Plugins,
    /// Print what plan --changed would target. No output means a full plan
    #[arg(long, conflicts_with = "state")]
    pub changed: bool,
    #[command(flatten)]
    pub freshness: Freshness,
    /// The plan's -var and -var-file arguments
    #[arg(last = true, requires = "changed")]
    pub arguments: Vec<String>,
}

#[derive(Args)]
pub struct Freshness {
    /// How old a scan's read may be
    #[arg(long, default_value = "10m", value_name = "TIME")]
    pub max_age: Span,
    /// Allow one scan interval, where the CloudTrail feed has been alive throughout
    #[arg(long)]
    pub trust_feed: bool,
}

#[derive(Args)]
pub struct Plan {
    /// Plan only what has changed since tfwarden record, in the code or in the cloud
    #[arg(long)]
    pub changed: bool,
    #[command(flatten)]
    pub freshness: Freshness,
    /// Run tofu, whatever the dependency lock file suggests
    #[arg(long)]
    pub tofu: bool,
    /// Passed on to the plan
    #[arg(last = true)]
    pub arguments: Vec<String>,
}
