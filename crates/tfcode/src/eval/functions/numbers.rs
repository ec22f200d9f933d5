//! The functions of numbers.

use std::num::IntErrorKind;

use crate::eval::{Data, Origin, Val};

/// Terraform's own limit on `range`.
const LONGEST_RANGE: usize = 1024;

fn integers(values: &[Val]) -> Option<Vec<i128>> {
    values.iter().map(Val::as_integer).collect()
}

pub fn call(name: &str, arguments: &[Val]) -> Option<Val> {
    match (name, arguments) {
        ("max" | "min", _) => {
            let all = integers(arguments)?.into_iter();
            let chosen = if name == "max" { all.max() } else { all.min() };
            Some(Val::integer(chosen?).from(Origin::Either(arguments.to_vec())))
        }
        ("abs", [only]) => Some(Val::integer(only.as_integer()?.checked_abs()?)),
        ("ceil" | "floor", [only]) => {
            let float = only.as_number()?.as_f64().filter(|float| float.abs() < 1e15)?;
            Some(Val::integer(if name == "ceil" { float.ceil() } else { float.floor() } as i128))
        }
        ("sum", [list]) => {
            let all = integers(list.as_slice().filter(|items| !items.is_empty())?)?;
            Some(Val::integer(all.into_iter().try_fold(0, i128::checked_add)?))
        }
        ("range", _) => {
            let (start, end, step) = match integers(arguments)?[..] {
                [end] => (0, end, 1),
                [start, end] => (start, end, 1),
                [start, end, step] => (start, end, step),
                _ => return None,
            };
            let step = usize::try_from(step).ok().filter(|step| *step > 0 && start <= end)?;
            let items: Vec<_> = (start..end).step_by(step).take(LONGEST_RANGE + 1).map(Val::integer).collect();
            (items.len() <= LONGEST_RANGE).then(|| Val::computed(Data::List(items)))
        }
        ("parseint", [text, base]) if matches!(text.data(), Data::Text(_)) => {
            let base = u32::try_from(base.as_integer()?).ok().filter(|base| (2..=36).contains(base))?;
            match i128::from_str_radix(&text.as_text()?, base) {
                Ok(number) => Some(Val::integer(number)),
                Err(error) => matches!(error.kind(), IntErrorKind::Empty | IntErrorKind::InvalidDigit).then(Val::error),
            }
        }
        _ => None,
    }
}
