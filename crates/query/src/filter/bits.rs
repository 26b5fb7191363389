//! `$bitsAllSet`, `$bitsAllClear`, `$bitsAnySet` and `$bitsAnyClear`.

use skink_value::{Number, Result, Value, ValueBuf, bail, error};

#[derive(Debug)]
pub(crate) struct BitTest {
    /// Whether every named bit must be as `set` says, or only one.
    all: bool,
    set: bool,
    /// The bytes of the mask that are not zero, each with its offset.
    mask: Vec<(u32, u8)>,
    pub(super) operand: ValueBuf,
}

impl BitTest {
    pub(super) fn parse(name: &str, operand: Value<'_>) -> Result<Self> {
        let nonzero = |bytes: &[u8]| (0..).zip(bytes.iter().copied()).filter(|&(_, byte)| byte != 0).collect();
        let mask = match (operand, operand.as_number()) {
            (_, Some(number)) => match number.to_exact_i64() {
                Some(mask @ 0..) => nonzero(&mask.to_le_bytes()),
                _ => bail!(FailedToParse, "the mask of {name} must be a whole number, 0 or more, not {operand}"),
            },
            (Value::Binary { bytes, .. }, _) => nonzero(bytes),
            (Value::Array(positions), _) => positions.iter().map(|at| single_bit(name, at)).collect::<Result<_>>()?,
            _ => bail!(BadValue, "{name} takes a number, binary data or an array of positions, not {operand}"),
        };
        Ok(Self { all: name.contains("All"), set: name.ends_with("Set"), mask, operand: ValueBuf::new(operand) })
    }

    pub(super) fn name(&self) -> String {
        format!("$bits{}{}", if self.all { "All" } else { "Any" }, if self.set { "Set" } else { "Clear" })
    }

    /// A number's sign, or zero for binary data, goes on for ever.
    pub(super) fn matches(&self, value: Value<'_>) -> bool {
        if let Value::Binary { bytes, .. } = value {
            return self.matches_bytes(bytes, 0);
        }
        let whole = value.as_number().and_then(Number::to_exact_i64);
        whole.is_some_and(|whole| self.matches_bytes(&whole.to_le_bytes(), if whole < 0 { 0xFF } else { 0 }))
    }

    fn matches_bytes(&self, bytes: &[u8], beyond: u8) -> bool {
        let mut agreeing = self.mask.iter().map(|&(offset, mask)| {
            let byte = bytes.get(offset as usize).copied().unwrap_or(beyond);
            (mask, mask & if self.set { byte } else { !byte })
        });
        if self.all { agreeing.all(|(mask, bits)| bits == mask) } else { agreeing.any(|(_, bits)| bits != 0) }
    }
}

fn single_bit(name: &str, position: Value<'_>) -> Result<(u32, u8)> {
    let bit = super::operators::small_count(position)
        .ok_or_else(|| error!(BadValue, "a position in {name} must be an int, 0 or more, not {position}"))?;
    Ok((bit / 8, 1 << (bit % 8)))
}
