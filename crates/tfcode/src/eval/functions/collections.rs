//! The functions of lists, sets and maps.

use std::collections::{BTreeMap, HashSet};

use crate::eval::types::unified;
use crate::eval::{Data, Origin, Val};

const MAX_ITEMS: usize = 1_000_000;

fn hashes(list: &Val) -> Option<HashSet<u64>> {
    Some(list.as_slice().filter(|_| list.is_known())?.iter().map(Val::hash).collect())
}

fn all_items(lists: &[Val]) -> Option<Vec<Val>> {
    Some(lists.iter().map(Val::items).collect::<Option<Vec<_>>>()?.concat())
}

fn position(value: &Val) -> Option<usize> {
    usize::try_from(value.as_integer()?).ok()
}

fn merged(layers: &[Val]) -> Option<Val> {
    let mut entries = BTreeMap::new();
    for layer in layers.iter().filter(|layer| !layer.is_null()) {
        entries.extend(layer.as_map()?.iter().map(|(key, value)| (key.clone(), value.clone())));
    }
    Some(Val::new(Data::Map(entries), Origin::Merged { layers: layers.to_vec(), is_sensitive: false }))
}

/// `lists` takes each list that is opened, since a new item could go into any of them.
fn flatten(list: &Val, items: &mut Vec<Val>, lists: &mut Vec<Val>) -> Option<()> {
    lists.push(list.clone());
    for item in list.items()? {
        match item.data() {
            Data::Unknown(_) => return None,
            Data::List(_) | Data::Set(_) => flatten(&item, items, lists)?,
            _ => items.push(item),
        }
    }
    Some(())
}

fn product(lists: &[Val]) -> Option<Vec<Val>> {
    let mut rows = vec![Vec::new()];
    for list in lists {
        let items = unified(list.items()?);
        if rows.len().checked_mul(items.len())? > MAX_ITEMS {
            return None;
        }
        rows = rows
            .iter()
            .flat_map(|row| items.iter().map(|item| [&row[..], std::slice::from_ref(item)].concat()))
            .collect();
    }
    Some(rows.into_iter().map(|row| Val::new(Data::List(row), Origin::gathered(&[]))).collect())
}

pub fn call(name: &str, arguments: &[Val]) -> Option<Val> {
    let list_of = |items: Vec<Val>| Some(Val::new(Data::List(items), Origin::gathered(arguments)));
    let set_of = |items: Vec<Val>| Some(Val::set(unified(items), Origin::gathered(arguments)));
    let in_strings = |list: &Val| {
        list.items()?
            .iter()
            .map(|item| (!item.is_unknown()).then(|| crate::eval::types::primitive(item, "string")))
            .collect::<Option<Vec<_>>>()
    };
    match (name, arguments) {
        ("merge", _) => merged(arguments),
        ("concat", _) => list_of(all_items(arguments)?),
        ("length", [only]) => {
            let length = only.as_map().map(BTreeMap::len).or(only.as_slice().map(<[Val]>::len))?;
            Some(Val::integer(length.try_into().ok()?))
        }
        ("keys", [map]) => Some(Val::computed(Data::List(map.as_map()?.keys().map(Val::text).collect()))),
        ("values", [map]) => {
            let values = map.as_map()?.keys().map(|key| map.get(key));
            Some(Val::new(Data::List(values.collect()), Origin::gathered(&[])))
        }
        ("element", [list, index]) => match list.as_slice()?.len() {
            0 => Some(Val::error()),
            length => Some(list.index(&Val::integer((position(index)? % length).try_into().ok()?))),
        },
        ("contains", [list, item]) if item.is_known() && item.as_text().is_some() => {
            Some(Val::bool(hashes(list)?.contains(&item.hash())))
        }
        ("index", [list, item]) if list.is_known() && item.as_text().is_some() => {
            let at = (0..).zip(list.as_slice()?).find(|(_, one)| one.hash() == item.hash());
            Some(at.map_or_else(Val::error, |(at, _)| Val::integer(at)))
        }
        ("compact", [list]) => list_of(
            in_strings(list)?.into_iter().filter(|item| item.as_text().is_some_and(|text| !text.is_empty())).collect(),
        ),
        ("distinct", [list]) if list.is_known() => {
            let mut seen = HashSet::new();
            list_of(unified(list.items()?).into_iter().filter(|item| seen.insert(item.hash())).collect())
        }
        ("flatten", [list]) => {
            let mut items = Vec::new();
            let mut lists = Vec::new();
            flatten(list, &mut items, &mut lists)?;
            Some(Val::new(Data::List(items), Origin::gathered(&lists)))
        }
        ("sort", [list]) => {
            let mut items = in_strings(list)?;
            items.sort_by_key(Val::as_text);
            list_of(items)
        }
        ("reverse", [list]) => list_of(list.items()?.into_iter().rev().collect()),
        ("slice", [list, start, end]) => {
            let part = list.items()?.get(position(start)?..position(end)?).map(<[Val]>::to_vec);
            Some(part.map_or_else(Val::error, |part| Val::new(Data::List(part), Origin::gathered(&[]))))
        }
        ("chunklist", [list, size]) => {
            let size = position(size).filter(|size| *size > 0)?;
            let chunk = |items: &[Val]| Val::new(Data::List(items.to_vec()), Origin::gathered(&[]));
            Some(Val::new(Data::List(unified(list.items()?).chunks(size).map(chunk).collect()), Origin::gathered(&[])))
        }
        ("zipmap", [keys, values]) => {
            let keys = keys.as_slice()?.iter().map(Val::as_text).collect::<Option<Vec<_>>>()?;
            let values = values.items()?;
            let data = if keys.len() == values.len() {
                Data::Map(keys.into_iter().zip(values).collect())
            } else {
                Data::Error
            };
            Some(Val::new(data, Origin::gathered(&[])))
        }
        ("transpose", [map]) => {
            let mut keys_by_value = BTreeMap::<_, Vec<_>>::new();
            for (key, values) in map.as_map()? {
                for value in values.as_slice()? {
                    keys_by_value.entry(value.as_text()?).or_default().push(Val::text(key));
                }
            }
            let lists = keys_by_value.into_iter().map(|(value, keys)| (value, Val::computed(Data::List(keys))));
            Some(Val::computed(Data::Map(lists.collect())))
        }
        ("alltrue" | "anytrue", [list]) => {
            let flags = list.as_slice()?.iter().map(Val::as_bool).collect::<Option<Vec<_>>>()?;
            Some(Val::bool(if name == "alltrue" { !flags.contains(&false) } else { flags.contains(&true) }))
        }
        ("setunion", _) => set_of(all_items(arguments)?),
        ("setsubtract" | "setintersection", [first, others @ ..]) => {
            let texts = |list: &Val| list.as_slice()?.iter().map(Val::as_text).collect::<Option<HashSet<_>>>();
            let others = others.iter().map(texts).collect::<Option<Vec<_>>>()?;
            let is_kept =
                |text: &String| others.iter().all(|other| other.contains(text) == (name == "setintersection"));
            texts(first)?;
            set_of(
                first.items()?.into_iter().filter(|item| item.as_text().is_some_and(|text| is_kept(&text))).collect(),
            )
        }
        ("setproduct", [_, _, ..]) => {
            let has_a_set = arguments.iter().any(|one| matches!(one.data(), Data::Set(_)));
            let rows = product(arguments)?;
            Some(if has_a_set {
                Val::set(rows, Origin::gathered(&[]))
            } else {
                Val::new(Data::List(rows), Origin::gathered(&[]))
            })
        }
        _ => None,
    }
}
