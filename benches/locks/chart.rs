//! Draws rates as SVG: a row for each workload, a column for each backend, and in each cell a bar for each library.

use crate::comparison::{Comparison, workloads_in};
use crate::report::{self, thousands};
use crate::standing::Standing;

const MARGIN: usize = 20;
const COLUMN: usize = 420;
/// Enough for the notes below a single column.
const LEAST_WIDTH: usize = 720;
/// From a column's left edge.
const BARS_LEFT: usize = 72;
const RATIOS_RIGHT: usize = COLUMN - 30;
/// Leaves room for the rate and the ratio beside it.
const LONGEST_BAR: f64 = 200.0;
const LINE: usize = 18;

/// It has a background of its own, so it reads the same on a light page and on a dark one.
pub fn draw(columns: &[Comparison], caption: &str) -> String {
    let width = LEAST_WIDTH.max(MARGIN + columns.len() * COLUMN);
    let left = |column: usize| MARGIN + column * COLUMN;
    let title = "Cycles a second, and ferrisson's rate as a multiple of each rival's";
    let mut body = text(MARGIN, 30, r#"font-size="16" font-weight="bold""#, title);
    let mut y = 58;
    for (column, comparison) in columns.iter().enumerate() {
        body += &text(
            left(column),
            y,
            r#"font-size="15" font-weight="bold""#,
            &comparison.heading(),
        );
    }
    for workload in workloads_in(columns) {
        y += 12;
        let right = width - MARGIN;
        body += &format!(r##"<path d="M{MARGIN} {y}H{right}" stroke="#d1d9e0"/>"##);
        y += LINE;
        body += &text(MARGIN, y, r#"font-weight="bold""#, workload.title);
        let top = y;
        for (column, comparison) in columns.iter().enumerate() {
            if let Some(standing) = comparison.standing(workload) {
                let (svg, bottom) = cell(standing, left(column), top);
                body += &svg;
                y = y.max(bottom);
            }
        }
    }
    y += 12;
    for note in [
        "Each group of bars has a linear scale of its own. Of a library's ways to call it, the faster counts.",
        caption,
    ] {
        y += 15;
        body += &text(MARGIN, y, r##"font-size="11" fill="#59636e""##, note);
    }
    let height = y + 16;
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" role="img">
<title>{title}</title>
<rect width="{width}" height="{height}" rx="8" fill="#f6f8fa"/>
<g font-family="Helvetica,Arial,sans-serif" font-size="13" fill="#1f2328">{body}
</g>
</svg>
"##
    )
}

/// Begins below the line at `y`. Also returns its last line.
fn cell(standing: &Standing, left: usize, mut y: usize) -> (String, usize) {
    let mut teams = standing.teams();
    let first = teams[0].0;
    teams.retain(|(contender, _)| *contender == first || contender.is_rival());
    let fastest = teams.iter().map(|team| team.1).fold(1.0, f64::max);

    let mut svg = String::new();
    for (contender, rate) in teams {
        y += LINE;
        let (name, colour) = match contender.team() {
            "redisson" => ("Redisson", "#3b76b8"),
            "curator" => ("Curator", "#3b76b8"),
            other @ ("rslock" | "redis-rs") => (other, "#6e7781"),
            ours => (ours, "#e0621a"),
        };
        // Rounded up, so that a bar shows however small its share.
        let length = (LONGEST_BAR * rate / fastest).ceil() as usize;
        let (x, top) = (left + BARS_LEFT, y - 12);
        svg += &text(left, y, "", name);
        svg +=
            &format!(r#"<rect x="{x}" y="{top}" width="{length}" height="14" fill="{colour}"/>"#);
        svg += &text(x + length + 6, y, "", &thousands(rate));
        if contender != first && !first.is_rival() {
            let ratio = report::ratio(standing.ratio(first.team(), contender.team()));
            let style = format!(r#"text-anchor="end" font-weight="bold" fill="{colour}""#);
            svg += &text(left + RATIOS_RIGHT, y, &style, &format!("{ratio}×"));
        }
    }
    (svg, y)
}

fn text(x: usize, y: usize, attributes: &str, content: &str) -> String {
    let content = content.replace('&', "&amp;").replace('<', "&lt;");
    format!("\n<text x=\"{x}\" y=\"{y}\" {attributes}>{content}</text>")
}
