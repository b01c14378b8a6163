//! Conditions on profiles, such as `!local & (eu | us)`.

const DEEPEST: usize = 32;
pub(super) const OPERATORS: [char; 5] = ['!', '&', '|', '(', ')'];

/// `None` if it is malformed, which includes `&` beside `|` with no brackets.
pub(super) fn holds(text: &str, profiles: &[String]) -> Option<bool> {
    let mut parser = Parser {
        rest: text,
        profiles,
    };
    parser.chain(0).filter(|_| parser.rest.trim().is_empty())
}

struct Parser<'a> {
    rest: &'a str,
    profiles: &'a [String],
}

impl Parser<'_> {
    fn take(&mut self, operator: char) -> bool {
        self.rest
            .trim_start()
            .strip_prefix(operator)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn chain(&mut self, depth: usize) -> Option<bool> {
        let mut value = self.term(depth)?;
        let operator = if self.rest.trim_start().starts_with('&') {
            '&'
        } else {
            '|'
        };
        while self.take(operator) {
            let next = self.term(depth)?;
            value = if operator == '&' {
                value && next
            } else {
                value || next
            };
        }
        Some(value)
    }

    fn term(&mut self, depth: usize) -> Option<bool> {
        if depth > DEEPEST {
            return None;
        }
        if self.take('!') {
            return self.term(depth + 1).map(|value| !value);
        }
        if self.take('(') {
            return self.chain(depth + 1).filter(|_| self.take(')'));
        }
        let (name, rest) = self
            .rest
            .split_at(self.rest.find(OPERATORS).unwrap_or(self.rest.len()));
        self.rest = rest;
        let name = name.trim();
        (!name.is_empty()).then(|| self.profiles.iter().any(|it| it == name))
    }
}
