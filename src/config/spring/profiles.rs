//! Which profiles are active, and which documents they switch on.

use super::document::{Document, Property};
use super::expression;
use super::sources::{Sources, find, items};
use crate::error::{Error, Result};

const MOST: usize = 100;

/// The weakest first.
pub(super) fn active(sources: &Sources, given: &[&str]) -> Result<Vec<String>> {
    let given = given.iter().flat_map(|it| it.split(',')).map(str::trim);
    let mut chosen = Vec::from_iter(given.filter(|it| !it.is_empty()).map(String::from));
    if let Some(name) = chosen.iter().find(|it| !is_name(it)) {
        return Err(Error::config(format!(
            "{name:?} is not the name of a profile"
        )));
    }
    let mut included = Vec::from_iter(
        sources
            .layers()
            .flat_map(|layer| items(layer, "spring.profiles.include")),
    );
    if chosen.is_empty() {
        chosen = names(sources, sources.raw_list("spring.profiles.active"))?;
    } else {
        included.retain(|it| !it.is_left_to_maven());
    }
    let mut waiting = [names(sources, included)?, chosen].concat();
    if waiting.is_empty() {
        waiting = names(sources, sources.raw_list("spring.profiles.default"))?;
    }
    if waiting.is_empty() {
        waiting.push("default".into());
    }
    // A group's members come right after it.
    waiting.reverse();
    let mut active = Vec::new();
    while let Some(profile) = waiting.pop() {
        if active.contains(&profile) {
            continue;
        }
        if active.len() == MOST {
            return Err(Error::config(format!(
                "more than {MOST} Spring profiles are active"
            )));
        }
        let members = sources.raw_list(&format!("spring.profiles.group.{profile}"));
        waiting.extend(names(sources, members)?.into_iter().rev());
        active.push(profile);
    }
    Ok(active)
}

fn names(sources: &Sources, items: Vec<Property>) -> Result<Vec<String>> {
    if let Some(item) = items.iter().find(|it| it.is_left_to_maven()) {
        return Err(item.error("leaves the profile to Maven, so name one"));
    }
    let name = |item: Property| match is_name(&item.value) {
        true => Ok(item.value),
        false => Err(item.error("must be names of profiles, with commas between them")),
    };
    sources.split(items)?.into_iter().map(name).collect()
}

/// It becomes a part of a file's name.
fn is_name(text: &str) -> bool {
    text.chars()
        .all(|c| c.is_alphanumeric() || "-_.+@".contains(c))
}

/// While the profiles are unknown, no document that depends on them counts.
pub(super) fn admit(document: &Document, profiles: Option<&[String]>) -> Result<bool> {
    if let Some(platform) = find(Some(document), "spring.config.activate.on-cloud-platform")
        && !platform
            .value
            .trim()
            .eq_ignore_ascii_case(&cloud_platform())
    {
        return Ok(false);
    }
    let conditions = conditions(document)?;
    let mut is_active = conditions.is_empty();
    for condition in conditions {
        let holds = expression::holds(&condition.value, profiles.unwrap_or_default());
        let problem = "must be a condition such as `a`, `!a` or `a & (b | c)`";
        is_active |= holds.ok_or_else(|| condition.error(problem))? && profiles.is_some();
    }
    Ok(is_active)
}

pub(super) fn is_in_condition(document: &Document, profile: &str) -> bool {
    let has_it = |it: &Property| {
        it.value
            .split(expression::OPERATORS)
            .any(|name| name.trim() == profile)
    };
    conditions(document).is_ok_and(|all| all.iter().any(has_it))
}

fn conditions(document: &Document) -> Result<Vec<Property>> {
    let keys = ["spring.config.activate.on-profile", "spring.profiles"];
    Sources::default().split(keys.map(|key| items(Some(document), key)).concat())
}

fn cloud_platform() -> String {
    match find(None, "spring.main.cloud-platform") {
        Some(named) => named.value,
        None if find(None, "KUBERNETES_SERVICE_HOST").is_some() => "kubernetes".into(),
        None => "none".into(),
    }
}
