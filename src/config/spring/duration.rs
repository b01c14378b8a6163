//! Spring's durations: `1500`, `10s` and `PT1.5S`.

/// In milliseconds, which may be negative.
pub(super) fn millis(text: &str) -> Option<f64> {
    let text = text.trim().to_ascii_lowercase();
    let Some(period) = text.strip_prefix('p') else {
        let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
        return Some(number.parse::<i64>().ok()? as f64 * unit(&text[number.len()..])?);
    };
    let (days, time) = period.split_once('t').unwrap_or((period, ""));
    let mut total = None;
    for (mut rest, names) in [(days, &["d"][..]), (time, &["h", "m", "s"])] {
        for name in names {
            if let Some((number, after)) = rest.split_once(name) {
                let number: f64 = number
                    .parse()
                    .ok()
                    .filter(|_| !number.contains(char::is_alphabetic))?;
                total = Some(total.unwrap_or(0.0) + number * unit(name)?);
                rest = after;
            }
        }
        if !rest.is_empty() {
            return None;
        }
    }
    total
}

fn unit(name: &str) -> Option<f64> {
    Some(match name {
        "ns" => 1e-6,
        "us" => 1e-3,
        "" | "ms" => 1.0,
        "s" => 1e3,
        "m" => 60e3,
        "h" => 3_600e3,
        "d" => 86_400e3,
        _ => return None,
    })
}
