//! Java's text for a number, which codecs and config files both need.

/// A finite number as Java prints a `double`, such as `1.0`, `0.03` or `1.0E-4`.
pub(crate) fn java_double(number: f64) -> String {
    let is_plain = number == 0.0 || (1e-3..1e7).contains(&number.abs());
    let text = if is_plain {
        number.to_string()
    } else {
        format!("{number:E}")
    };
    let (digits, exponent) = text.split_at(text.find('E').unwrap_or(text.len()));
    let fraction = if digits.contains('.') { "" } else { ".0" };
    format!("{digits}{fraction}{exponent}")
}
