//! The command line. Every name here is public.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use jiff::Timestamp;
use rules::overview::Filter;
use rules::{Globs, Kind, Location, Severity, Span};

use crate::period;

/// Checks Terraform states, finds drift and clears stale locks
#[derive(Parser)]
#[command(name = "tfwarden", version, disable_help_subcommand = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// The configuration: a TOML or JSON file, or an s3:// URL
    #[arg(
        long,
        global = true,
        env = "TFWARDEN_CONFIG",
        hide_env_values = true,
        value_name = "PATH",
        help_heading = "Global options"
    )]
    pub config: Option<String>,
    /// How to print the result. Markdown is for review and accept, and CSV for inventory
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
    Markdown,
    Csv,
}

#[derive(Subcommand)]
pub enum Command {
    /// Look at an existing bucket, and print the module block that watches it
    Init {
        /// The bucket or a prefix in it, such as s3://BUCKET/prod
        bucket: Location,
        #[command(flatten)]
        table: LockTable,
    },
    /// Prove that the deployment works, by staging a bad write, a stale lock and a drift
    Drill {
        /// How long to wait for each alert
        #[arg(long, default_value = "90s", value_name = "TIME")]
        timeout: Span,
        /// Also read one object of each type in each account, and say which a scan would leave unchecked
        #[arg(long)]
        wide: bool,
    },
    /// Say what a state file is, and list its addresses
    Inspect {
        /// The state: a file, or a URL such as s3://BUCKET/KEY
        state: Location,
    },
    /// Judge a version against the one before: OLD and NEW, or the latest of one STATE
    Check {
        /// The state: a file, or a URL such as s3://BUCKET/KEY
        state: Location,
        /// A later version, to judge against the first
        new: Option<Location>,
        #[command(flatten)]
        table: LockTable,
        #[command(flatten)]
        plugins: Plugins,
    },
    /// List a state's versions, each with its verdict
    History {
        /// The state: a file, or a URL such as s3://BUCKET/KEY
        state: Location,
        /// How many of the newest versions to judge
        #[arg(long, default_value_t = 50)]
        limit: usize,
        #[command(flatten)]
        plugins: Plugins,
    },
    /// Compare two versions, or two environments. Name a version as STATE?versionId=ID
    Diff {
        /// The earlier version, or one environment
        a: Location,
        /// The later version, or the other environment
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
        /// The bucket or a prefix in it, such as s3://BUCKET/prod
        bucket: Location,
        #[command(flatten)]
        table: LockTable,
    },
    /// Release expired locks
    Reap {
        /// The bucket or a prefix in it, such as s3://BUCKET/prod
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
    /// After any apply, tell the deployment about the code here, or in every root below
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
    /// Import what the code declares and the state lacks, or write the code for an object that has none
    Adopt(Adopt),
    /// List a repository's roots and their environments, with the state of each
    Roots {
        /// The top of the repository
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
        /// An id, an ARN, a name or a Name tag
        text: String,
        /// By default, those of the configuration
        buckets: Vec<Location>,
    },
    /// List the changes to one resource, and who made them
    Blame {
        /// The state: a file, or a URL such as s3://BUCKET/KEY
        state: Location,
        /// The resource's address, as terraform state list prints it
        address: String,
        /// How many of the newest versions to look at
        #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u16).range(1..))]
        limit: u16,
    },
    /// List every managed resource and state, or the findings of a period
    Inventory(Inventory),
    /// Ask the deployment to scan a state, a prefix, or everything
    Scan {
        /// A state, or a prefix. By default, everything
        state: Option<Location>,
        /// Return once every resource has been read
        #[arg(long)]
        wait: bool,
        /// How long to wait
        #[arg(long, default_value = "1h", value_name = "TIME")]
        timeout: Span,
    },
    /// List the open findings, the worst first, or show one in full
    Status(Status),
    /// Write what the deployment knows as one HTML page
    Report {
        /// The file, or - for standard output
        #[arg(long, short, default_value = "tfwarden-report.html")]
        output: PathBuf,
    },
    /// Say that you want what was found. It stays quiet, and is not reverted or released
    Ack(Ack),
    /// Say that a finding is known and not yet decided. It stays listed, and is quiet until a date
    Defer(Defer),
    /// Quiet states for a while, and keep their locks. --for 0 ends a mute
    Mute {
        /// The states, such as 'prod/*'
        glob: String,
        /// How long, such as 4h
        #[arg(long = "for", value_name = "TIME")]
        length: Span,
        /// Why, for the log
        #[arg(long)]
        reason: String,
    },
    /// Run a plan that skips the reads which a recent scan has made
    Plan(Plan),
    /// Print -target arguments for what drifted and what depends on it
    Targets(Targets),
    /// Print a completion script for a shell
    Completions {
        /// The shell that you use
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Explain a command, or a kind of finding and what to do about it
    Help {
        /// A command such as revert, or a kind of finding such as drift_changed
        topic: Option<String>,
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
    /// The state: a file, or a URL such as s3://BUCKET/KEY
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
    /// The state: a file, or a URL such as s3://BUCKET/KEY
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
pub struct Adopt {
    /// An initialised directory with the code
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub code: PathBuf,
    /// An object's id, name or ARN, or the id of an unmanaged or orphaned finding. It may be given several times
    #[arg(long = "id", value_name = "ID")]
    pub ids: Vec<String>,
    #[command(flatten)]
    pub plugins: Plugins,
    /// Prove the blocks by a plan, and write them to adopted.tf. Without this, nothing is changed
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
    /// The state: a file, or a URL such as s3://BUCKET/KEY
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
    #[command(flatten)]
    pub plugins: Plugins,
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

fn kind(text: &str) -> Result<Kind, String> {
    serde_json::from_value(text.trim().replace('-', "_").to_lowercase().into()).map_err(|error| error.to_string())
}

fn severity(text: &str) -> Result<Severity, String> {
    serde_json::from_value(text.trim().to_lowercase().into()).map_err(|_| "it is critical, warning or info".into())
}

#[derive(Args)]
pub struct Which {
    /// A finding's id, as an alert or tfwarden status gives it
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Only findings of the states that match, such as 'prod/*'
    #[arg(long, value_name = "GLOB", value_parser = glob)]
    state: Option<Globs>,
    /// Only findings of the resources that match, such as 'module.db.*'
    #[arg(long, value_name = "GLOB", value_parser = glob)]
    address: Option<Globs>,
    /// Only findings of the states that the configuration gives this owner
    #[arg(long)]
    owner: Option<String>,
    /// Only findings of these severities: critical, warning or info, with commas between
    #[arg(long, value_delimiter = ',', value_parser = severity)]
    severity: Vec<Severity>,
    /// Only findings of these kinds, such as drift_changed, with commas between
    #[arg(long, value_delimiter = ',', value_parser = kind)]
    kind: Vec<Kind>,
}

impl Which {
    pub fn filter(&self) -> Filter {
        Filter {
            ids: self.ids.iter().map(|id| id.trim_matches([' ', '[', ']']).to_lowercase()).collect(),
            state: self.state.clone(),
            address: self.address.clone(),
            owner: self.owner.clone(),
            severities: self.severity.clone(),
            kinds: self.kind.clone(),
        }
    }
}

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    pub which: Which,
    /// Also list every state with its last scan, and when each function last ran
    #[arg(long)]
    pub list_states: bool,
}

#[derive(Args)]
pub struct Ack {
    #[command(flatten)]
    pub which: Which,
    /// Why this is wanted, for the log
    #[arg(long, default_value = "", hide_default_value = true)]
    pub reason: String,
    /// Alert again after this long, if it is still open. 0 ends an acknowledgement
    #[arg(long = "for", value_name = "TIME")]
    pub length: Option<Span>,
}

#[derive(Args)]
pub struct Defer {
    #[command(flatten)]
    pub which: Which,
    /// Every open finding that nobody has acknowledged
    #[arg(long)]
    pub all: bool,
    /// Why this can wait, for the log
    #[arg(long)]
    pub reason: String,
    /// Alert again after this long, if it is still open. 0 ends a deferral
    #[arg(long = "for", value_name = "TIME", required_unless_present = "until")]
    pub length: Option<Span>,
    /// Alert again on this date, such as 2030-01-31, if it is still open
    #[arg(long, value_name = "DATE", value_parser = period::start, conflicts_with = "length")]
    pub until: Option<Timestamp>,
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
