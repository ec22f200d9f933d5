//! The functions of IP networks.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::eval::{Data, Val};

#[derive(Clone, Copy)]
struct Network {
    is_v6: bool,
    start: u128,
    host_bits: u32,
}

impl Network {
    fn parse(value: &Val) -> Option<Self> {
        let text = value.as_text()?;
        let (address, prefix) = text.split_once('/')?;
        let (is_v6, bits) = match address.parse().ok()? {
            IpAddr::V4(address) => (false, address.to_bits().into()),
            IpAddr::V6(address) if address.to_ipv4_mapped().is_none() => (true, address.to_bits()),
            IpAddr::V6(_) => return None,
        };
        let host_bits = width(is_v6).checked_sub(prefix.parse().ok()?)?;
        Some(Network { is_v6, start: bits.checked_shr(host_bits)? << host_bits, host_bits })
    }

    fn subnet(self, more_bits: u32, number: u128) -> Option<Self> {
        let host_bits = self.host_bits.checked_sub(more_bits)?;
        (number >> more_bits == 0).then(|| Network { start: self.start | number << host_bits, host_bits, ..self })
    }

    fn address(self) -> Option<IpAddr> {
        Some(match self.is_v6 {
            true => Ipv6Addr::from_bits(self.start).into(),
            false => Ipv4Addr::from_bits(self.start.try_into().ok()?).into(),
        })
    }

    fn value(self) -> Option<Val> {
        Some(Val::text(format!("{}/{}", self.address()?, width(self.is_v6) - self.host_bits)))
    }
}

fn width(is_v6: bool) -> u32 {
    if is_v6 { Ipv6Addr::BITS } else { Ipv4Addr::BITS }
}

fn number<T: TryFrom<i128>>(value: &Val) -> Option<T> {
    value.as_integer()?.try_into().ok()
}

/// Each starts at the first free address that its size allows.
fn in_a_row(network: Network, sizes: &[Val]) -> Option<Vec<Val>> {
    let mut used = 0u128;
    let next = |more_bits: &Val| {
        let more_bits = number(more_bits).filter(|bits| (1..=32).contains(bits))?;
        let size = 1 << network.host_bits.checked_sub(more_bits)?;
        let position = used.div_ceil(size);
        used = (position + 1) * size;
        network.subnet(more_bits, position)?.value()
    };
    sizes.iter().map(next).collect()
}

pub fn call(name: &str, arguments: &[Val]) -> Option<Val> {
    let (network, rest) = arguments.split_first().filter(|_| name.starts_with("cidr"))?;
    let network = Network::parse(network)?;
    match (name, rest) {
        ("cidrsubnet", [more_bits, position]) => network.subnet(number(more_bits)?, number(position)?)?.value(),
        ("cidrsubnets", sizes) => Some(Val::computed(Data::List(in_a_row(network, sizes)?))),
        ("cidrhost", [host]) => {
            Some(Val::text(network.subnet(network.host_bits, number(host)?)?.address()?.to_string()))
        }
        ("cidrnetmask", []) if !network.is_v6 => {
            Some(Val::text(Ipv4Addr::from_bits(u32::MAX.unbounded_shl(network.host_bits)).to_string()))
        }
        _ => None,
    }
}
