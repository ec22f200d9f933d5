//! Logic, comparisons and arithmetic. Terraform's fractions have 512 bits, so only whole numbers are worked out.

use hcl_edit::expr::{BinaryOp, BinaryOperator, UnaryOp, UnaryOperator};

use super::evaluator::Scope;
use super::place::Site;
use super::value::{Data, Origin, Val, number};

impl Scope<'_> {
    pub(super) fn unary(&self, operation: &UnaryOp, site: Site) -> Val {
        let operand = self.value(&operation.expr);
        let is_not = *operation.operator.value() == UnaryOperator::Not;
        if operand.is_unknown() {
            return Val::unknown(is_not, [&operand]);
        } else if is_not {
            return operand.as_bool().map_or_else(Val::error, |flag| Val::bool(!flag).from(Origin::Not(operand)));
        }
        let negated = operand.as_number().and_then(|given| number(format!("-{given}").trim_start_matches("--")));
        let origin = if operation.expr.is_number() { Origin::Literal(site) } else { Origin::Computed(None) };
        Val::new(negated.map_or(Data::Error, Data::Number), origin)
    }

    pub(super) fn binary(&self, operation: &BinaryOp) -> Val {
        let left = self.value(&operation.lhs_expr);
        let right = self.value(&operation.rhs_expr);
        let operator = *operation.operator.value();
        let known = match operator {
            BinaryOperator::And => logic(false, &left, &right),
            BinaryOperator::Or => logic(true, &left, &right),
            _ if left.is_error() || right.is_error() => Some(Val::error()),
            BinaryOperator::Eq => equality(&left, &right),
            BinaryOperator::NotEq => {
                equality(&left, &right).map(|same| Val::bool(same.as_bool() != Some(true)).from(Origin::Not(same)))
            }
            _ if left.is_unknown() || right.is_unknown() => None,
            _ => arithmetic(operator, &left, &right),
        };
        known.unwrap_or_else(|| Val::unknown(operator.as_str(), [&left, &right]))
    }
}

/// `decisive` is the value that settles the result from either side.
fn logic(decisive: bool, left: &Val, right: &Val) -> Option<Val> {
    let result = match (left.as_bool(), right.as_bool()) {
        (Some(left), Some(right)) => {
            if left == decisive {
                left
            } else {
                right
            }
        }
        (Some(one), None) if one == decisive => decisive,
        (None, Some(one)) if one == decisive && left.is_unknown() => decisive,
        (None, Some(one)) if one == decisive => return None,
        _ if left.is_unknown() || right.is_unknown() => return None,
        _ => return Some(Val::error()),
    };
    Some(Val::bool(result).from(Origin::Either(vec![right.clone(), left.clone()])))
}

fn equality(left: &Val, right: &Val) -> Option<Val> {
    let is_collection = |value: &Val| value.as_slice().is_some() || value.as_map().is_some();
    if left.is_unknown() || right.is_unknown() {
        return None;
    } else if left.is_null() || right.is_null() {
        let tested = if right.is_null() { left } else { right };
        return Some(Val::bool(tested.is_null()).from(Origin::IsNull(tested.clone())));
    }
    let is_same = left.hash() == right.hash();
    // A list differs from a tuple of the same items, and here the two look alike.
    (left.is_known() && right.is_known() && !(is_same && is_collection(left))).then(|| Val::bool(is_same))
}

fn arithmetic(operator: BinaryOperator, left: &Val, right: &Val) -> Option<Val> {
    let (Some(a), Some(b)) = (left.as_number(), right.as_number()) else { return Some(Val::error()) };
    let order = a.as_f64()?.partial_cmp(&b.as_f64()?)?;
    let whole = match operator {
        BinaryOperator::Less => return Some(Val::bool(order.is_lt())),
        BinaryOperator::LessEq => return Some(Val::bool(order.is_le())),
        BinaryOperator::Greater => return Some(Val::bool(order.is_gt())),
        BinaryOperator::GreaterEq => return Some(Val::bool(order.is_ge())),
        BinaryOperator::Plus => a.as_i128()?.checked_add(b.as_i128()?)?,
        BinaryOperator::Minus => a.as_i128()?.checked_sub(b.as_i128()?)?,
        BinaryOperator::Mul => a.as_i128()?.checked_mul(b.as_i128()?)?,
        BinaryOperator::Mod => a.as_i128()?.checked_rem(b.as_i128()?)?,
        _ if a.as_i128()?.checked_rem(b.as_i128()?)? == 0 => a.as_i128()?.checked_div(b.as_i128()?)?,
        _ => return None,
    };
    Some(Val::integer(whole).from(Origin::Arithmetic { operator, left: left.clone(), right: right.clone() }))
}
