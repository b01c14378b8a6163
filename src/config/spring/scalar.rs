//! What Java makes of an unquoted value. It reads YAML 1.1, and Spring turns the result back into text.

use crate::java_double::java_double;

pub(super) fn as_java_reads(text: String) -> String {
    match &*text {
        "~" | "null" | "Null" | "NULL" => String::new(),
        "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "True" | "TRUE" => "true".into(),
        "no" | "No" | "NO" | "off" | "Off" | "OFF" | "False" | "FALSE" => "false".into(),
        _ => number(&text).unwrap_or(text),
    }
}

fn number(text: &str) -> Option<String> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    let digits = unsigned.replace('_', "");
    let magnitude = integer(&digits)
        .map(|it| it.to_string())
        .or_else(|| float(&digits))?;
    let sign = if text.starts_with('-') && magnitude != "0" {
        "-"
    } else {
        ""
    };
    Some(format!("{sign}{magnitude}"))
}

fn integer(digits: &str) -> Option<u128> {
    if digits.contains('+') {
        return None;
    }
    let (digits, radix) = match digits.split_at_checked(2) {
        Some(("0x", rest)) => (rest, 16),
        Some(("0b", rest)) => (rest, 2),
        _ if digits.starts_with('0') => (digits, 8),
        _ => {
            // 1:30 is 90.
            let mut parts = digits.split(':');
            let first = parts.next()?.parse().ok()?;
            return parts.try_fold(first, |sum: u128, part| {
                let sixtieths = part.parse().ok().filter(|it| *it < 60 && part.len() <= 2)?;
                sum.checked_mul(60)?.checked_add(sixtieths)
            });
        }
    };
    u128::from_str_radix(digits, radix).ok()
}

fn float(digits: &str) -> Option<String> {
    let value: f64 = digits
        .parse()
        .ok()
        .filter(|_| digits.contains(['.', 'e', 'E']))?;
    if value.is_infinite() {
        return Some("Infinity".into());
    }
    Some(java_double(value))
}
