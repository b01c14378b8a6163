//! `${NAME}`, Redisson's `${NAME:-default}` and Spring's `${NAME:default}`.
//!
//! They are filled in after parsing, so that a variable's value is never read as YAML. Until then, marks stand
//! for their braces, which a list in brackets would not allow.

use std::env::{self, VarError};

/// Unicode keeps these two for a program's own use.
pub(super) const OPEN: char = '\u{fdd0}';
pub(super) const CLOSE: char = '\u{fdd1}';

const LONGEST_VALUE: usize = 64 << 10;
const DEEPEST: usize = 32;

/// Which forms are variables. The others stay text.
#[derive(Clone, Copy, PartialEq)]
pub enum Forms {
    All,
    /// For a file that Spring hands to Redisson unread.
    Redisson,
}

/// What follows a variable's name.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Bare,
    Redisson,
    Spring,
}

/// The name, the form and the rest of what follows a `${`, unless that is no variable.
fn parse(text: &str) -> Option<(&str, Form, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_.-".contains(c));
    let name = &text[..text.len() - rest.len()];
    let (form, rest) = match rest.strip_prefix(':') {
        Some(rest) => {
            (rest.strip_prefix('-')).map_or((Form::Spring, rest), |it| (Form::Redisson, it))
        }
        None if rest.is_empty() || rest.starts_with('}') => (Form::Bare, rest),
        None => return None,
    };
    let is_name = !name.is_empty() && (form == Form::Spring || !name.contains('-'));
    is_name.then_some((name, form, rest))
}

/// Appends the line, with its variables marked.
pub(super) fn mark(line: &str, forms: Forms, marked: &mut String) {
    // The variables that have not ended yet. `None` is a plain `{` in a default, which only Spring pairs with a `}`.
    let mut open: Vec<Option<Form>> = Vec::new();
    let mut rest = line;
    while let Some(character) = rest.chars().next() {
        if let Some(inside) = rest.strip_prefix("${")
            && let Some((_, form, _)) = parse(inside)
            && (forms == Forms::All || form != Form::Spring)
        {
            open.push(Some(form));
            marked.push(OPEN);
            rest = inside;
            continue;
        }
        if character == '{' && matches!(open.last(), Some(None | Some(Form::Spring))) {
            open.push(None);
        }
        let ends_variable = character == '}' && open.pop().flatten().is_some();
        marked.push(if ends_variable { CLOSE } else { character });
        rest = &rest[character.len_utf8()..];
    }
}

pub fn unmark(marked: &str) -> String {
    marked.replace(OPEN, "${").replace(CLOSE, "}")
}

/// The error says what is wrong. What looks like a variable inside a secret may be a part of it, and is not named.
pub(super) fn fill(marked: &str, is_secret: bool) -> Result<String, String> {
    let is_one_variable = matches!(next_variable(marked), Some(("", _, "")));
    let mut filler = Filler {
        filled: String::new(),
        may_name: !is_secret || is_one_variable,
    };
    filler.append(marked, 0)?;
    // A password may have any text, and the server refuses a wrong one. A wrong name would go unnoticed.
    if !is_secret && filler.filled.contains("${") {
        return Err(
            "has a `${` that is not a variable, in the file or in a variable's value; \
                    write ${NAME} or ${NAME:-default}, or ${NAME:default} unless Spring only names this file"
                .to_owned(),
        );
    }
    Ok(filler.filled)
}

/// The text before, inside and after the first variable, if that has an end.
fn next_variable(marked: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = marked.split_once(OPEN)?;
    let mut depth = 1;
    let (inside, after) = rest.split_once(|character| {
        depth += i32::from(character == OPEN) - i32::from(character == CLOSE);
        depth == 0
    })?;
    Some((before, inside, after))
}

struct Filler {
    filled: String,
    may_name: bool,
}

impl Filler {
    fn append(&mut self, mut marked: &str, depth: usize) -> Result<(), String> {
        if depth > DEEPEST {
            return Err(format!("has variables nested more than {DEEPEST} deep"));
        }
        while let Some((before, inside, after)) = next_variable(marked) {
            let Some((name, form, default)) = parse(inside) else {
                break;
            };
            self.append_unmarked(before);
            self.append_variable(name, form, default, depth)?;
            if self.filled.len() > LONGEST_VALUE {
                return Err("is longer than 64 KiB with its variables".to_owned());
            }
            marked = after;
        }
        self.append_unmarked(marked);
        Ok(())
    }

    fn append_unmarked(&mut self, text: &str) {
        self.filled += &unmark(text);
    }

    fn append_variable(
        &mut self,
        name: &str,
        form: Form,
        default: &str,
        depth: usize,
    ) -> Result<(), String> {
        // Spring finds `app.key-prefix` in APP_KEY_PREFIX too.
        let underscored = name.replace(['.', '-'], "_");
        let capitals = underscored.to_ascii_uppercase();
        let names: &[&str] = match form {
            Form::Spring => &[name, &underscored, &capitals],
            _ => &[name],
        };
        let mut values = names.iter().map(|&name| (name, env::var(name)));
        let (name, problem) = match values.find(|it| it.1 != Err(VarError::NotPresent)) {
            Some((_, Ok(value))) => {
                self.filled += &value;
                return Ok(());
            }
            Some((name, Err(_))) => (name, "is not UTF-8"),
            None if form == Form::Bare => (name, "is not set"),
            None if form == Form::Spring && name != underscored => (
                &*capitals,
                "is not set; the default is not used, since Spring may have this property from a file of its own",
            ),
            None => return self.append(default, depth + 1),
        };
        Err(if self.may_name {
            format!("needs the environment variable {name}, which {problem}")
        } else {
            format!("needs an environment variable that {problem}")
        })
    }
}
