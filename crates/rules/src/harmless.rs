//! Tells by its shape alone whether a string is harmless, or looks like a secret.

use std::net::IpAddr;

use crate::arn::{is_account, is_region};
use crate::resource_types::{SECRETS, sounds_secret};

/// A longer number could be a PIN or a card's.
const SHORT_NUMBER: usize = 5;
/// Names and words are rarely this long with no separator.
const LONG_WORD: usize = 16;

pub fn is_arn(text: &str) -> bool {
    text.starts_with("arn:") && text.split(':').count() > 5 && !text.contains(char::is_whitespace)
}

pub fn has_harmless_shape(text: &str) -> bool {
    is_arn(text)
        || is_generated_id(text)
        || is_account(text)
        || is_region(text.trim_end_matches(|c: char| c.is_ascii_lowercase()))
        || is_address_or_range(text)
        || is_host_name(text.split_once('@').filter(|(user, _)| !user.contains(':')).map_or(text, |(_, host)| host))
        || is_an_aws_host(text)
        || text.parse::<jiff::Timestamp>().is_ok()
        || is_enumeration_or_number(text)
        || is_dns_record(text)
}

/// Whether it would turn up in anyone's account, as a region or a word such as `enabled` does.
pub fn is_common_to_all(text: &str) -> bool {
    is_region(text.trim_end_matches(|c: char| c.is_ascii_lowercase()))
        || SECRETS.enumeration_words.has(&text.to_lowercase())
}

/// The name that AWS gives a load balancer or a distribution. Part of it is random, and none of it secret.
pub fn is_an_aws_host(text: &str) -> bool {
    let name = text.trim_end_matches('.').to_lowercase();
    is_host_name(&name) && [".amazonaws.com", ".cloudfront.net"].iter().any(|domain| name.ends_with(domain))
}

/// Such as `LOG_LEVEL=debug`. Neither its name nor its value would do alone.
pub fn is_harmless_variable(name: &str, value: &str) -> bool {
    SECRETS.harmless_variables.has(&name.to_lowercase()) && !sounds_secret(name) && has_harmless_shape(value)
}

/// The value of an MX, SRV or SPF record.
fn is_dns_record(text: &str) -> bool {
    let is_place = |word: &str| is_host_name(&word.replace('_', "")) || is_address_or_range(word);
    let is_mechanism = |word: &&str| {
        let word = word.trim_start_matches(['+', '-', '~', '?']);
        word.split_once([':', '=']).map_or(["all", "a", "mx", "ptr"].contains(&word), |(_, place)| is_place(place))
    };
    match &text.split(' ').collect::<Vec<_>>()[..] {
        ["v=spf1", mechanisms @ ..] => mechanisms.iter().all(is_mechanism),
        [numbers @ .., host] => {
            matches!(numbers.len(), 1 | 3) && numbers.iter().all(|one| is_short_number(one)) && is_place(host)
        }
        [] => false,
    }
}

/// Such as `PAY_PER_REQUEST`, `8.0.35` or `200-299`.
fn is_enumeration_or_number(text: &str) -> bool {
    let is_known = |word: &str| is_short_number(word) || SECRETS.enumeration_words.has(&word.to_lowercase());
    let is_separator = |c: char| " _-.,:/*".contains(c);
    text.bytes().filter(u8::is_ascii_digit).count() <= 2 * SHORT_NUMBER && text.split(is_separator).all(is_known)
}

fn is_short_number(word: &str) -> bool {
    word.len() <= SHORT_NUMBER && word.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_generated_id(text: &str) -> bool {
    text.rsplit_once('-').is_some_and(|(prefix, id)| {
        SECRETS.id_prefixes.has(prefix) && [8, 17].contains(&id.len()) && id.bytes().all(|b| b.is_ascii_hexdigit())
    })
}

fn is_address_or_range(text: &str) -> bool {
    let (address, bits) = text.split_once('/').unwrap_or((text, "0"));
    address.parse::<IpAddr>().is_ok() && bits.parse::<u8>().is_ok()
}

fn is_host_name(text: &str) -> bool {
    let is_host_character = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.*".contains(c);
    let is_top_level = |last: &str| {
        SECRETS.top_level_domains.has(last) || (last.len() == 2 && last.bytes().all(|b| b.is_ascii_lowercase()))
    };
    text.chars().all(is_host_character)
        && text.trim_end_matches('.').rsplit_once('.').is_some_and(|(_, last)| is_top_level(last))
}

/// A word as people write it, such as `Orders`, `API` or `v2`.
pub fn is_plain_word(word: &str) -> bool {
    let is_written = word.chars().all(char::is_alphabetic)
        && (word.len() <= SHORT_NUMBER || word.chars().skip(1).all(|c| !c.is_uppercase()));
    word.chars().count() < LONG_WORD && (is_written || is_short_number(word.trim_start_matches('v')) || word.len() <= 3)
}

pub fn is_plain_prose(text: &str) -> bool {
    let bare = |word| str::trim_matches(word, |c| ".,;:!?()'\"".contains(c));
    text.split_whitespace()
        .map(bare)
        .all(|word| !sounds_secret(word) && (is_plain_word(word) || has_harmless_shape(word)))
}

/// For text that is usually harmless, such as a name or a tag: whether it has a credential in it all the same.
pub fn holds_a_credential(text: &str) -> bool {
    let pieces =
        || text.split(|c: char| c.is_whitespace() || "=:;,&?\"'".contains(c)).filter(|piece| !piece.is_empty());
    let introduces = |piece: &str| sounds_secret(piece) || ["bearer", "basic"].contains(&&*piece.to_lowercase());
    let is_token = |piece: &str| piece.len() >= 10 && SECRETS.token_prefixes.has(piece);
    let action = text.strip_prefix("secretsmanager:");
    let is_name = is_arn(text) || action.is_some_and(|name| name.chars().all(|c| c.is_ascii_alphabetic() || c == '*'));
    pieces().zip(pieces().skip(1)).any(|(piece, next)| introduces(piece) && next.len() > 3 && !is_name)
        || pieces().any(is_token)
}

/// Whether part of it has letters and digits mixed as a generated secret does.
pub fn looks_random(text: &str) -> bool {
    let changes = |word: &str| {
        let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
        word.as_bytes().windows(2).filter(|pair| class(&pair[0]) != class(&pair[1])).count()
    };
    let has_digit = |word: &str| word.bytes().any(|byte| byte.is_ascii_digit());
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '+')
        .any(|word| word.len() >= LONG_WORD && changes(word) * if has_digit(word) { 4 } else { 2 } >= word.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_and_plain_settings_are_harmless_and_their_look_alikes_are_not() {
        for text in
            ["10 mail.example.com.", "1 10 5269 _x.example.com", "v=spf1 include:_spf.example.com ip4:10.0.0.0/8 ~all"]
        {
            assert!(has_harmless_shape(text), "{text}");
        }
        assert!(!has_harmless_shape("v=spf1 key=hunter2") && !has_harmless_shape("10 hunter2"));
        let pairs = [("LOG_LEVEL", "debug"), ("LOG_LEVEL", "hunter2"), ("DOOR_CODE", "1234"), ("TOKEN_SIZE", "1")];
        assert_eq!(pairs.map(|(name, value)| is_harmless_variable(name, value)), [true, false, false, false]);
    }
}
