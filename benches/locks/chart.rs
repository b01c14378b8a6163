//! Draws a backend's rates as SVG: for each workload, a bar for each library.

use crate::standing::Standing;

const WIDTH: usize = 720;
const MARGIN: usize = 20;
const BARS_LEFT: usize = 100;
/// Leaves room for the figures beside the longest bar.
const LONGEST_BAR: f64 = 390.0;
const LINE: usize = 19;

/// It has a background of its own, so it reads the same on a light page and on a dark one.
pub fn draw(title: &str, caption: &str, standings: &[Standing]) -> String {
    let title = escape(&format!("Lock and unlock cycles a second on {title}"));
    let mut body =
        format!(r#"<text x="{MARGIN}" y="30" font-size="16" font-weight="bold">{title}</text>"#);
    let mut y = 34;
    for standing in standings {
        y += LINE + 8;
        body += &group(standing, &mut y);
    }
    y += 10;
    for note in [
        "Each workload has a scale of its own. Of a library's ways to call it, the faster counts.",
        caption,
    ] {
        y += 15;
        let note = escape(note);
        body +=
            &format!(r##"<text x="{MARGIN}" y="{y}" font-size="11" fill="#59636e">{note}</text>"##);
    }
    let height = y + 16;
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img">
<title>{title}</title>
<rect width="{WIDTH}" height="{height}" rx="8" fill="#f6f8fa"/>
<g font-family="Helvetica,Arial,sans-serif" font-size="13" fill="#1f2328">
{body}
</g>
</svg>
"##
    )
}

/// Begins on the line at `y`, and moves that to its last line.
fn group(standing: &Standing, y: &mut usize) -> String {
    let mut teams = standing.teams();
    let first = teams[0].0;
    teams.retain(|(contender, _)| *contender == first || contender.is_rival());
    let fastest = teams.iter().map(|team| team.1).fold(1.0, f64::max);

    let title = escape(standing.workload.title);
    let mut svg = format!("\n<text x=\"{MARGIN}\" y=\"{y}\" font-weight=\"bold\">{title}</text>\n");
    for (contender, rate) in teams {
        *y += LINE;
        let (name, colour) = match contender.team() {
            "redisson" => ("Redisson", "#3b76b8"),
            "curator" => ("Curator", "#3b76b8"),
            "rslock" => ("rslock", "#8c959f"),
            ours => (ours, "#e0621a"),
        };
        let mut label = thousands(rate);
        let ratio = standing.ratio(first.team(), contender.team());
        if let Some(ratio) = ratio.filter(|_| contender != first) {
            label += &format!(" ({}: {ratio:.2}×)", first.team());
        }
        let length = (LONGEST_BAR * rate / fastest).ceil() as usize;
        let (top, end) = (*y - 12, BARS_LEFT + length + 6);
        svg += &format!(
            r#"<text x="{MARGIN}" y="{y}">{name}</text><rect x="{BARS_LEFT}" y="{top}" width="{length}" height="15" fill="{colour}"/><text x="{end}" y="{y}">{label}</text>
"#
        );
    }
    svg
}

fn thousands(number: f64) -> String {
    let mut digits = format!("{number:.0}");
    for place in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(place, ',');
    }
    digits
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
