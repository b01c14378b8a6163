//! The syntax of a `.properties` file.

use std::rc::Rc;

use super::document::Document;
use crate::config::yaml::{at, text};
use crate::error::Result;

const BLANKS: [char; 3] = [' ', '\t', '\x0c'];

pub(super) fn parse(bytes: &[u8], file: &Rc<str>) -> Result<Vec<Document>> {
    text::check_size(bytes)?;
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    // This is ISO-8859-1, as in Java.
    let text = String::from_iter(bytes.iter().copied().map(char::from)).replace("\r\n", "\n");
    let (mut documents, mut current) = (Vec::new(), Document::default());
    let mut lines = text.split(['\n', '\r']).zip(1..);
    while let Some((line, number)) = lines.next() {
        if line.contains('\0') {
            return Err(at(
                number,
                "this is not text; save the file as ISO-8859-1, not UTF-16",
            ));
        }
        if matches!(line.trim_end(), "#---" | "!---") {
            documents.push(std::mem::take(&mut current));
        }
        let mut part = line.trim_start_matches(BLANKS);
        if part.is_empty() || part.starts_with(['#', '!']) {
            continue;
        }
        let mut whole = part.to_owned();
        while (part.len() - part.trim_end_matches('\\').len()) % 2 == 1 {
            whole.pop();
            part = lines
                .next()
                .map_or("", |it| it.0.trim_start_matches(BLANKS));
            whole += part;
        }
        let (key, value) = split(&whole);
        let pair = unescaped(key).zip(unescaped(value));
        let (key, value) = pair.ok_or_else(|| {
            at(
                number,
                "\\u needs four hex digits; write a backslash as \\\\",
            )
        })?;
        current.add(key, value, file, number);
    }
    documents.push(current);
    Ok(documents)
}

fn split(line: &str) -> (&str, &str) {
    let mut is_escaped = false;
    let end = line.find(|c| {
        let is_end = !is_escaped && (c == '=' || c == ':' || BLANKS.contains(&c));
        is_escaped = !is_escaped && c == '\\';
        is_end
    });
    let (key, rest) = line.split_at(end.unwrap_or(line.len()));
    let rest = rest.trim_start_matches(BLANKS);
    (
        key,
        rest.strip_prefix(['=', ':'])
            .unwrap_or(rest)
            .trim_start_matches(BLANKS),
    )
}

fn unescaped(text: &str) -> Option<String> {
    // Two escapes may be the halves of one character.
    let mut units = Vec::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        units.push(
            match if character == '\\' {
                characters.next()
            } else {
                None
            } {
                None => character as u16,
                Some('t') => 9,
                Some('n') => 10,
                Some('f') => 12,
                Some('r') => 13,
                Some('u') => (0..4).try_fold(0, |unit, _| {
                    Some(unit * 16 + characters.next()?.to_digit(16)? as u16)
                })?,
                Some(other) => other as u16,
            },
        );
    }
    Some(String::from_utf16_lossy(&units))
}
