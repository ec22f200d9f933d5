//! What a plan's own flags mean for `--changed`.

/// They change neither what is planned nor what is written.
const QUIET: [&str; 9] = [
    "var",
    "var-file",
    "no-color",
    "input",
    "lock",
    "lock-timeout",
    "parallelism",
    "detailed-exitcode",
    "compact-warnings",
];
/// They ask for something that only Terraform can write.
const NEED_TERRAFORM: [&str; 4] = ["out", "json", "concise", "show-sensitive"];
const TAKE_A_VALUE: [&str; 5] = ["var", "var-file", "lock-timeout", "parallelism", "out"];

fn names(arguments: &[String]) -> Vec<&str> {
    let mut names = Vec::new();
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        let flag = word.trim_start_matches('-');
        names.push(flag.split_once('=').map_or(flag, |(name, _)| name));
        if TAKE_A_VALUE.contains(&flag) {
            words.next();
        }
    }
    names
}

/// The first that may change what is planned, such as `-destroy` or `-target`.
pub fn that_changes_the_plan(arguments: &[String]) -> Option<&str> {
    names(arguments).into_iter().find(|name| !QUIET.contains(name) && !NEED_TERRAFORM.contains(name))
}

pub fn need_terraform(arguments: &[String]) -> bool {
    names(arguments).iter().any(|name| NEED_TERRAFORM.contains(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_no_flag() {
        let words = |text: &str| text.split(' ').map(String::from).collect::<Vec<_>>();
        assert_eq!(that_changes_the_plan(&words("-var out=1 --out x -lock=false --replace=a.b")), Some("replace"));
        assert_eq!(["-var out=1", "--out x"].map(|text| need_terraform(&words(text))), [false, true]);
    }
}
