//! Literals, parameters and casts.

use sqlparser::ast::{self, DataType, Value};

use super::types::type_name;
use super::{Binder, Parameters, target_of};
use crate::datum::cast::Target;
use crate::datum::parse_number;
use crate::expr::{Expr, Op};
use crate::parse::parameter_number;
use crate::{Datum, Error, Result, Type, catalog};

impl Binder<'_> {
    pub(super) fn literal(&mut self, value: &Value) -> Result<Expr> {
        Ok(Expr::constant(match value {
            Value::Null => Datum::Null,
            Value::Boolean(truth) => Datum::Bool(*truth),
            Value::Number(digits, false) => Datum::Number(parse_number(&digits.replace('_', "")).ok_or_else(|| {
                error!(OUT_OF_RANGE, "a number can have at most 34 digits, and an exponent within 6,000 or so")
            })?),
            Value::SingleQuotedString(text)
            | Value::EscapedStringLiteral(text)
            | Value::UnicodeStringLiteral(text)
            | Value::NationalStringLiteral(text)
            | Value::DollarQuotedString(ast::DollarQuotedString { value: text, .. }) => Datum::Untyped(text[..].into()),
            Value::Placeholder(name) => return self.parameter(parameter_number(name)? - 1),
            other => return Err(Error::unsupported(format_args!("the literal {other}"))),
        }))
    }

    fn parameter(&mut self, place: usize) -> Result<Expr> {
        let value = match &self.parameters {
            Parameters::Types(types) => {
                return Ok(Expr::new(Op::Parameter(place), [], types.get(place).copied().unwrap_or_default()));
            }
            Parameters::Values(values) => values.get(place),
        };
        let value = value.ok_or_else(|| error!(UNDEFINED_PARAMETER, "there is no parameter ${}", place + 1))?;
        self.exact_numbers += usize::from(value.kind() == Type::Numeric);
        // JDBC calls every string a varchar, even one that is meant for an ObjectId or a date.
        Ok(Expr::constant(if let Datum::Text(text) = value { Datum::Untyped(text.clone()) } else { value.clone() }))
    }

    /// Says what type `expr` should have, if it is a parameter that has none yet.
    pub fn expect(&mut self, expr: &Expr, kind: Type) {
        if let (Op::Parameter(place), Parameters::Types(types)) = (&expr.op, &mut self.parameters)
            && let Some(known) = types.get_mut(*place)
        {
            *known = known.or(kind);
        }
    }

    pub(super) fn cast(&mut self, subject: Expr, data_type: &DataType) -> Result<Expr> {
        let name = type_name(data_type);
        if let Some(inquiry) = catalog::cast(&name) {
            return Ok(Expr::new(Op::Inquiry(name.into(), inquiry), [subject], Type::Unknown));
        }
        self.cast_to(subject, target_of(data_type)?)
    }

    pub(super) fn cast_to(&mut self, subject: Expr, target: Target) -> Result<Expr> {
        let kind = target.kind();
        self.expect(&subject, if matches!(target, Target::Array(_)) { Type::Unknown } else { kind });
        self.exact_numbers += usize::from(kind == Type::Numeric);
        if let Some(literal @ Datum::Untyped(_)) = subject.as_constant() {
            return Ok(Expr { kind, ..Expr::constant(target.cast(literal)?) });
        }
        Ok(self.folded(Expr::new(Op::Cast(target), [subject], kind)))
    }

    pub(super) fn interval(&mut self, interval: &ast::Interval) -> Result<Expr> {
        let ast::Interval {
            value,
            leading_field,
            leading_precision: _,
            last_field: None,
            fractional_seconds_precision: None,
        } = interval
        else {
            return Err(Error::unsupported("an interval with a range of fields"));
        };
        let mut amount = self.expr(value)?;
        if let Some(unit) = leading_field {
            amount = self.call("||", vec![amount, Expr::constant(Datum::text(format!(" {unit}")))])?;
            amount = amount.as_constant().map(|text| Expr::constant(Datum::Untyped(text.printed()))).unwrap_or(amount);
        }
        self.cast_to(amount, Target::Plain(Type::Interval))
    }

    /// Computes now what no row can change. What fails is left, since it may be in a branch that is never taken.
    pub(super) fn folded(&self, expr: Expr) -> Expr {
        let is_fixed = expr.args.iter().all(|arg| arg.as_constant().is_some()) && !expr.is_volatile();
        match is_fixed.then(|| expr.eval(&mut crate::plan::Run::new(self.store, 0))) {
            // A large one could be copied many times, and is seldom worth it.
            Some(Ok(value)) if value.footprint() < 1 << 16 => {
                Expr { kind: value.kind().or(expr.kind), ..Expr::constant(value) }
            }
            _ => expr,
        }
    }
}
