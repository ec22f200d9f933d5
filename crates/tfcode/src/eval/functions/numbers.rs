//! The functions of numbers and networks.

use std::net::Ipv4Addr;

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
        ("cidrsubnet", [network, bits, number]) => {
            subnet(&network.as_text()?, bits.as_integer()?, number.as_integer()?)
        }
        ("cidrhost", [network, number]) => {
            let network = network.as_text()?;
            let host_bits = 32 - network.split_once('/')?.1.parse::<i128>().ok()?;
            let host = subnet(&network, host_bits, number.as_integer()?)?.as_text()?;
            Some(Val::text(host.trim_end_matches("/32")))
        }
        _ => None,
    }
}

fn subnet(network: &str, more_bits: i128, number: i128) -> Option<Val> {
    let (address, bits) = network.split_once('/')?;
    let address = u64::from(address.parse::<Ipv4Addr>().ok()?.to_bits());
    let host_bits = 32u32.checked_sub(bits.parse().ok()?)?;
    let left = host_bits.checked_sub(more_bits.try_into().ok()?)?;
    let number = u64::try_from(number).ok().filter(|number| *number < 1 << (host_bits - left))?;
    let start = Ipv4Addr::from_bits((address >> host_bits << host_bits | number << left).try_into().ok()?);
    Some(Val::text(format!("{start}/{}", 32 - left)))
}
