//! Changes a block's attributes and nested blocks from one set of values to another.

use hcl_edit::structure::Block;
use serde_json::Value;
use tfstate::Type;
use tfstate::value::is_zero;

use super::expressions::{Edits, Obstacle, Wanted, change};
use super::print;
use super::same::{items, same};
use super::splice::{Splice, Within, insert, range, remove};
use crate::module::blocks_named;
use crate::values::literal;

/// Brings these of the block's fields to their wanted values.
pub fn fields<'a>(text: &str, block: &'a Block, names: &[&String], wanted: Wanted) -> Edits<'a> {
    let mut splices = Vec::new();
    let mut attributes = Vec::new();
    let mut blocks = Vec::new();
    for name in names {
        let Some(field) = wanted.ty.field(name).filter(|field| !field.read_only) else { continue };
        let inner = wanted.under(name);
        match block.body.get_attribute(name) {
            Some(attribute) if inner.after.is_null() && literal(&attribute.value).is_some() => {
                splices.push(remove(text, range(attribute)))
            }
            Some(attribute) => splices.extend(change(text, &attribute.value, inner)?),
            None if print::takes_blocks(field) => {
                let (edits, new) = nested(text, &blocks_named(&block.body, name), inner)?;
                splices.extend(edits);
                blocks.extend(new.iter().map(|item| format!("\n{}", print::block(name, item, field.ty.element(0)))));
            }
            None if matches!(field.ty, Type::Map(_)) && !is_zero(inner.before) => {
                // What the map already has comes from the provider's defaults.
                let new = |key: &String| inner.before[key].is_null().then(|| (key.clone(), inner.after[key].clone()));
                let new: Value = inner.changed_keys().map(new).collect::<Option<_>>().ok_or(Obstacle::Elsewhere)?;
                attributes.push(format!("{name} = {}", print::expression(&new, &field.ty)));
            }
            None if inner.after.is_null() => {}
            None => attributes.push(format!("{name} = {}", print::expression(inner.after, &field.ty))),
        }
    }
    let last_attribute = block.body.attributes().last().map(range);
    let last = block.body.iter().last().map(range);
    if last_attribute.is_none() || last_attribute == last {
        blocks.splice(..0, attributes.drain(..));
    }
    if let Some(first) = blocks.first_mut().filter(|_| last.is_none()) {
        *first = first.trim_start().into();
    }
    splices.extend(insert(text, range(block), last_attribute, Within::Block, &attributes));
    splices.extend(insert(text, range(block), last, Within::Block, &blocks));
    Ok(splices)
}

/// Edits to the blocks of one name, and the items that need a block of their own.
fn nested<'a, 'v>(
    text: &str,
    blocks: &[&'a Block],
    wanted: Wanted<'v>,
) -> Result<(Vec<Splice>, Vec<&'v Value>), Obstacle<'a>> {
    let ty = wanted.ty.element(0);
    let [gone, mut new] = wanted.gone_and_new();
    let (dynamic, written): (Vec<&Block>, Vec<&Block>) = blocks.iter().partition(|block| block.has_ident("dynamic"));
    let is_single = items(wanted.before).len() == 1 && items(wanted.after).len() == 1;
    if let Some(dynamic) = dynamic.first().filter(|_| is_single && written.is_empty()) {
        return Err(Obstacle::Blocks(range(*dynamic)));
    }
    new.retain(|item| !written.iter().any(|block| fit(block, item, ty) == Fit::Certain));
    let mut splices = Vec::new();
    for before in gone {
        let with_fit = |wanted: Fit| written.iter().copied().filter(move |block| fit(block, before, ty) == wanted);
        let possible: Vec<_> = with_fit(Fit::Possible).collect();
        let block = match (with_fit(Fit::Certain).next(), &possible[..], dynamic.first()) {
            _ if is_single && written.len() == 1 => written[0],
            (Some(block), ..) | (None, &[block], None) => block,
            (None, [], None) => continue,
            (None, [block, ..], _) | (None, _, Some(block)) => return Err(Obstacle::Blocks(range(*block))),
        };
        match nearest(before, &new, ty).filter(|_| !new.is_empty()).map(|at| new.remove(at)) {
            Some(after) => {
                let wanted = Wanted { before, after, ty };
                splices.extend(fields(text, block, &wanted.changed_keys().collect::<Vec<_>>(), wanted)?);
            }
            None if is_single => {}
            None => splices.push(remove(text, range(block))),
        }
    }
    Ok((splices, new))
}

/// The new item that is most like `item`, if they differ in less than half of their fields, or it is the only one.
fn nearest(item: &Value, new: &[&Value], ty: &Type) -> Option<usize> {
    let distance = |after: &Value| Wanted { before: item, after, ty }.changed_keys().count();
    let (at, least) = new.iter().map(|after| distance(after)).enumerate().min_by_key(|(_, distance)| *distance)?;
    (new.len() == 1 || 2 * least < item.as_object()?.len()).then_some(at)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    No,
    /// It agrees in all that is a literal.
    Possible,
    Certain,
}

/// Whether a block could be what made an item.
fn fit(block: &Block, item: &Value, ty: &Type) -> Fit {
    let of_field = |(name, value): (&String, &Value)| {
        let attribute = block.body.get_attribute(name).map(|attribute| literal(&attribute.value));
        let is_filled_in = ty.field(name).is_none_or(|field| field.computed || field.read_only);
        match attribute {
            Some(Some(written)) if same(&written, value, ty.member(name)) => Fit::Certain,
            // A protocol has a name and a number.
            Some(Some(_)) if name == "protocol" => Fit::Possible,
            Some(Some(_)) => Fit::No,
            Some(None) => Fit::Possible,
            None if is_zero(value) || is_filled_in => Fit::Certain,
            None if value.is_array() && !block.body.has_blocks(name) => Fit::No,
            None => Fit::Possible,
        }
    };
    item.as_object().into_iter().flatten().map(of_field).min().unwrap_or(Fit::No)
}
