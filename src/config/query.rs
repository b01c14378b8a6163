//! The parameters of a URL, as the clients of many languages spell them.
//!
//! No message here quotes a value, since it may be a password.

use super::url::{Address, Login, decoded, invalid};
use crate::error::{Error, Result};

/// Parts of the names of parameters that may bear on encryption, on the login, or on which server and keys are used.
const WEIGHTY: [&str; 13] = [
    "connectionclass",
    "ssl",
    "tls",
    "cert",
    "verify",
    "trust",
    "keystore",
    "secure",
    "proxy",
    "socketfactory",
    "pass",
    "auth",
    "prefix",
];

/// The parameters that have not been used yet.
pub(super) struct Query(Vec<Parameter>);

pub(super) struct Parameter {
    /// As it was written.
    pub name: String,
    /// In lower case, without `_`, `-` and `.`.
    bare_name: String,
    pub value: String,
}

fn bare(word: &str) -> String {
    word.to_ascii_lowercase().replace(['_', '-', '.'], "")
}

fn is_name(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    (1..=64).contains(&text.len()) && text.chars().all(is_allowed)
}

/// Whether the text around a `?` reads as a server and a parameter.
fn could_be_query(before: &str, after: &str) -> bool {
    let place = before.rsplit('@').next().unwrap_or_default();
    let is_server = |hosts: &str| place.starts_with('/') || Address::parse_list(hosts, 1).is_ok();
    place.split('/').next().is_some_and(is_server)
        && after.split_once('=').is_some_and(|it| is_name(it.0))
}

impl Query {
    /// Takes the query off what follows a scheme.
    ///
    /// A password before the host may have a bare `?`, and one in the query a bare `@`. So a `?` that has an `@` after it begins
    /// the query only if that `@` is in the value of a login parameter.
    pub fn split(rest: &str) -> Result<(&str, Self)> {
        let last_at = rest.rfind('@').unwrap_or(0);
        let is_in_login = |start: usize| {
            let name = rest[start..last_at]
                .rsplit(['?', '&'])
                .next()
                .and_then(|it| it.split_once('='));
            name.is_some_and(|(name, _)| {
                ["user", "pass", "auth"]
                    .iter()
                    .any(|part| bare(name).contains(part))
            })
        };
        let mut marks = rest.match_indices('?').map(|it| it.0);
        let first = marks.next();
        let start = first.filter(|&first| first > last_at || is_in_login(first));
        if start.is_none() && first.is_some_and(|it| could_be_query(&rest[..it], &rest[it + 1..])) {
            return Err(invalid(
                "it has an @ after a ?, and so two readings: write @ in its query as %40, or ? in its password as %3F",
            ));
        }
        let Some(start) = start.or_else(|| marks.find(|&it| it > last_at)) else {
            return Ok((rest, Self(Vec::new())));
        };
        // XML files write `&amp;`.
        let query = rest[start + 1..].replace("&amp;", "&");
        let parameter = |pair: &str| {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            if !is_name(name) || !pair.contains('=') {
                return Err(invalid(
                    "each part of its query must be name=value; write & in a value as %26",
                ));
            }
            let (bare_name, value) = (bare(name), decoded(value)?.unwrap_or_default());
            Ok(Parameter {
                name: name.to_owned(),
                bare_name,
                value,
            })
        };
        let parameters = query.split('&').filter(|it| !it.is_empty()).map(parameter);
        Ok((&rest[..start], Self(parameters.collect::<Result<_>>()?)))
    }

    /// Takes all that have one of these bare names, and a value.
    pub fn take_all(&mut self, names: &[&str]) -> Vec<Parameter> {
        let taken = self.0.extract_if(.., |it| names.contains(&&*it.bare_name));
        taken.filter(|it| !it.value.is_empty()).collect()
    }

    /// For names that mean the same.
    pub fn take(&mut self, names: &[&str]) -> Result<Option<Parameter>> {
        let mut all = self.take_all(names);
        match all.iter().find(|it| it.value != all[0].value) {
            Some(other) => Err(other.error(format!("contradicts {}", all[0].name))),
            None => Ok(all.pop()),
        }
    }

    pub fn take_text(&mut self, names: &[&str]) -> Result<Option<String>> {
        Ok(self.take(names)?.map(|it| it.value))
    }

    pub fn take_login(&mut self) -> Result<Login> {
        Ok(Login {
            username: self.take_text(&["user", "username"])?,
            password: self.take_text(&["password", "pass", "auth"])?,
        })
    }

    /// Refuses any that is left, unless `is_harmless` says so of its bare name.
    pub fn finish(self, is_harmless: impl Fn(&str) -> bool) -> Result<()> {
        match self.0.iter().find(|it| !is_harmless(&it.bare_name)) {
            Some(other) => {
                Err(other
                    .error("is not supported, and may matter: check its spelling, or remove it"))
            }
            None => Ok(()),
        }
    }
}

/// Whether a parameter of this bare name may bear on safety.
pub(super) fn is_weighty(bare_name: &str) -> bool {
    WEIGHTY.iter().any(|part| bare_name.contains(part))
}

impl Parameter {
    pub fn error(&self, problem: impl std::fmt::Display) -> Error {
        invalid(format!("{} in its query {problem}", self.name))
    }

    /// Compares bare words.
    pub fn is_one_of(&self, words: &[&str]) -> bool {
        words.contains(&&*bare(&self.value))
    }

    pub fn flag(&self) -> Result<bool> {
        let is_true = self.is_one_of(&["true", "1", "yes", "on"]);
        if is_true || self.is_one_of(&["false", "0", "no", "off"]) {
            return Ok(is_true);
        }
        Err(self.error("must be true or false"))
    }
}
