//! `numeric` on the wire: a count of digits, a weight, a sign and a scale, then digits in base 10,000.

use sqlload_api::number::POWERS_OF_TEN;

const NEGATIVE: u16 = 0x4000;

#[inline]
fn word(bytes: &[u8], index: usize) -> Option<u16> {
    Some(u16::from_be_bytes(bytes.get(index * 2..index * 2 + 2)?.try_into().ok()?))
}

/// The value times `10^scale`, if that is a whole number that an `i128` holds.
#[inline]
pub fn decode(bytes: &[u8], scale: u8) -> Option<i128> {
    let (count, weight, sign) = (usize::from(word(bytes, 0)?), word(bytes, 1)? as i16, word(bytes, 2)?);
    if sign & !NEGATIVE != 0 {
        return None;
    }
    let mut units = 0_i128;
    for index in 0..count {
        let digit = word(bytes, 4 + index)?;
        let term = match 4 * (i32::from(weight) - index as i32) + i32::from(scale) {
            power @ 0..=33 => i128::from(digit) * POWERS_OF_TEN[power as usize],
            _ if digit == 0 => 0,
            power @ -3..0 => {
                let divisor = POWERS_OF_TEN[-power as usize] as u16;
                digit.is_multiple_of(divisor).then_some(i128::from(digit / divisor))?
            }
            power => i128::from(digit).checked_mul(*POWERS_OF_TEN.get(usize::try_from(power).ok()?)?)?,
        };
        units = units.checked_add(term)?;
    }
    Some(if sign == NEGATIVE { -units } else { units })
}

/// As Postgres prints it, for errors.
pub fn spell(bytes: &[u8]) -> String {
    let at = |index: usize| word(bytes, index).unwrap_or(0);
    let (weight, scale) = (i32::from(at(1) as i16), usize::from(at(3)));
    let sign = match at(2) {
        0 => "",
        NEGATIVE => "-",
        0xD000 => return "Infinity".to_owned(),
        0xF000 => return "-Infinity".to_owned(),
        _ => return "NaN".to_owned(),
    };
    let digits = |places: std::ops::Range<i32>| -> String {
        places.map(|place| format!("{:04}", usize::try_from(place).map_or(0, |place| at(4 + place)))).collect()
    };
    let (whole, fraction) = (digits(0..weight + 1), digits(weight + 1..weight + 1 + scale.div_ceil(4) as i32));
    let whole = Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty()).unwrap_or("0");
    if scale == 0 { format!("{sign}{whole}") } else { format!("{sign}{whole}.{}", &fraction[..scale]) }
}

/// Writes `units / 10^scale`, with its length in front.
#[inline]
pub fn encode(units: i128, scale: u8, out: &mut Vec<u8>) {
    // Digits from the lowest up. The point lies between two digits, so the lowest may be partly padding.
    let (mut digits, mut count) = ([0_u16; 12], 0);
    let mut rest = units.unsigned_abs();
    let partial = usize::from(scale % 4);
    while rest > 0 {
        let width = if count == 0 && partial > 0 { partial } else { 4 };
        let base = POWERS_OF_TEN[width] as u64;
        let digit;
        (rest, digit) = match u64::try_from(rest) {
            Ok(small) => (u128::from(small / base), small % base),
            Err(_) => (rest / u128::from(base), (rest % u128::from(base)) as u64),
        };
        digits[count] = digit as u16 * POWERS_OF_TEN[4 - width] as u16;
        count += 1;
    }
    let weight = count as i16 - 1 - i16::from(scale.div_ceil(4));
    let header = [count as u16, weight as u16, if units < 0 { NEGATIVE } else { 0 }, u16::from(scale)];
    out.extend((8 + 2 * count as i32).to_be_bytes());
    header.iter().chain(digits[..count].iter().rev()).for_each(|word| out.extend(word.to_be_bytes()));
}

#[cfg(test)]
mod tests {
    use sqlload_api::number::spell_decimal;

    use super::*;

    #[test]
    fn values_round_trip_and_lose_no_digit() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..5000 {
            let limit = POWERS_OF_TEN[random.usize(1..=38)];
            let (units, scale) = (random.i128(1 - limit..limit), random.u8(1..=38));
            let mut wire = Vec::new();
            encode(units, scale, &mut wire);
            assert_eq!(decode(&wire[4..], scale), Some(units));
            assert_eq!(decode(&wire[4..], scale - 1), (units % 10 == 0).then_some(units / 10));
            assert_eq!(spell(&wire[4..]), spell_decimal(units, scale));
        }
    }
}
