//! Which of the Redis servers in the files has the locks. On the wrong one they would exclude nobody, so nothing is guessed.

use std::collections::BTreeMap;

use super::document::{Property, relaxed};
use super::files::{self, Files};
use super::redis::{Keys, Reading, SERVER_KEYS};
use super::sources::Sources;
use crate::config::yaml::{self, variables::Forms};
use crate::config::{Config, Target};
use crate::error::{Error, Result};

const STANDARD: [&str; 2] = ["spring.data.redis", "spring.redis"];
const PICK: &str =
    "name the prefix of the one for locks, with Config::from_spring_prefix or --spring-prefix";

pub(super) fn choose(sources: &Sources, prefix: Option<&str>, files: &Files) -> Result<Reading> {
    let keys = |prefix| Keys { sources, prefix };
    let own = prefix.filter(|it| !STANDARD.contains(&&*relaxed(it)));
    let mut others = if prefix.is_none() {
        other_prefixes(sources)
    } else {
        BTreeMap::new()
    };
    let ignored = ignored_redisson_key(sources).filter(|_| own.is_none());
    let mut reading = match redissons_own(keys(own.unwrap_or("spring.redis")), files)? {
        Some(reading) => reading,
        None => {
            let mut used = prefix.map_or(STANDARD.to_vec(), |it| vec![it]);
            used.retain(|it| keys(it).first_setting().is_some());
            if let Some(error) = &ignored
                && !used.iter().any(|it| keys(it).names_server())
            {
                return Err(error.clone());
            }
            let [first, rest @ ..] = &used[..] else {
                return Err(nothing_found(files, prefix, others.into_values().next()));
            };
            others.extend(
                rest.iter()
                    .filter_map(|it| Some((it.to_string(), keys(it).first_setting()?))),
            );
            keys(first).read()?
        }
    };
    for (prefix, property) in &others {
        let other = Keys { sources, prefix }.read().ok();
        if other.is_none_or(|it| place(&it.config) != place(&reading.config)) {
            return Err(property.error(format!("belongs to a second Redis, under {prefix}, that may differ from the one in {}; {PICK}", reading.keys)));
        }
    }
    reading.warnings.extend(ignored);
    if prefix.is_none() {
        if let Some(other) = address_of_another(sources, &reading.config) {
            return Err(other.error(format!(
                "names a second Redis, beside the one in {}; {PICK}, or use its URL",
                reading.keys
            )));
        }
        reading.warnings.extend(own_redisson_blocks(sources));
    }
    Ok(reading)
}

/// The URL with no login, and the database.
pub(super) fn place(config: &Config) -> Option<(String, u8)> {
    match Target::parse(&config.url) {
        Ok(Target::Redis(target)) => Some((target.to_string(), target.database)),
        _ => None,
    }
}

fn nothing_found(files: &Files, prefix: Option<&str>, other: Option<Property>) -> Error {
    let missing = format!(
        "no Redis settings under {}",
        prefix.unwrap_or("spring.data.redis or spring.redis")
    );
    match other {
        Some(property) => property.error(format!(
            "looks like a Redis, but there are {missing}; {PICK}"
        )),
        None => Error::config(format!(
            "{}: there are {missing}; check the profiles and the prefix",
            files.names().join(", ")
        )),
    }
}

/// A config in Redisson's format, beside which no other key counts.
fn redissons_own(keys: Keys, files: &Files) -> Result<Option<Reading>> {
    let (config, property, file) = if let Some(property) = keys.get("redisson.config")? {
        if ["classpath:", "file:"]
            .iter()
            .any(|it| property.value.starts_with(it))
        {
            return Err(property.error("takes the config itself; give a file to redisson.file"));
        }
        let config = yaml::read(property.value.as_bytes(), Forms::All);
        (
            config.map_err(|error| yaml::named(error, format!("{property}, in its text")))?,
            property,
            None,
        )
    } else if let Some(property) = keys.get("redisson.file")? {
        let path = files.locate(property.value.trim(), &files.main);
        let path = path.ok_or_else(|| property.error("must begin with classpath: or file:"))?;
        let bytes = files::bytes(&path)
            .map_err(|error| property.error(format!("cannot be read: {error}")))?;
        let name = path.display().to_string();
        (
            yaml::read(&bytes, Forms::Redisson).map_err(|error| yaml::named(error, &name))?,
            property,
            Some(name),
        )
    } else {
        return Ok(None);
    };
    Ok(Some(Reading {
        config,
        keys: property.name,
        file,
        warnings: Vec::new(),
    }))
}

/// What its author meant to count, and the starter passes over.
fn ignored_redisson_key(sources: &Sources) -> Option<Error> {
    let as_map = sources.under("spring.redis.redisson.config");
    let as_map = as_map.map(|it| {
        it.error("is ignored, as in Java: the config must be text, so write `config: |`")
    });
    let misplaced = sources.under("spring.data.redis.redisson");
    as_map.or(misplaced.map(|it| {
        it.error("is ignored, as in Java: the starter's prefix is spring.redis.redisson")
    }))
}

/// Only the service's own code reads these, and it may make its locks' client from one.
fn own_redisson_blocks(sources: &Sources) -> impl Iterator<Item = Error> {
    let is_address = |key: &str| {
        key.contains("redisson") && (key.ends_with("address") || key.ends_with("addresses.0"))
    };
    let all = sources.documents.iter().flat_map(|it| &it.0);
    let blocks = all.filter(move |it| is_address(it.0) && !it.0.starts_with("spring."));
    blocks.map(|it| {
        it.1.error(
            "is ignored, as by Redisson's starter; check that Java's locks are not on that server",
        )
    })
}

/// A URL under a key of the service's own, whose server is not the chosen one.
fn address_of_another(sources: &Sources, chosen: &Config) -> Option<Property> {
    let server = |config: &Config| match Target::parse(&config.url) {
        Ok(Target::Redis(mut target)) => {
            // A key beside it may have the database.
            target.database = 0;
            Some(target.to_string())
        }
        _ => None,
    };
    let all = sources.documents.iter().flat_map(|it| &it.0);
    let mut own = all.filter(|(key, _)| !key.starts_with("spring.") && !key.contains("redisson"));
    own.find_map(|(_, property)| {
        if !property.value.contains("redis") && !property.value.contains("valkey") {
            return None;
        }
        let (prefix, key) = property.name.rsplit_once('.')?;
        let found = Keys { sources, prefix }.get(key).ok()??;
        (server(&Config::new(&found.value))? != server(chosen)?).then_some(found)
    })
}

/// The prefixes that seem to name a Redis, each with the property that does.
fn other_prefixes(sources: &Sources) -> BTreeMap<String, Property> {
    let mut found = BTreeMap::new();
    for (key, property) in sources.documents.iter().flat_map(|it| &it.0) {
        let key = key.strip_suffix(".0").unwrap_or(key);
        let split = |leaf: &'static str| Some((key.strip_suffix(leaf)?.strip_suffix('.')?, leaf));
        let Some((prefix, leaf)) = SERVER_KEYS.into_iter().find_map(split) else {
            continue;
        };
        let parts = property
            .name
            .split('.')
            .count()
            .saturating_sub(leaf.split('.').count());
        let written = Vec::from_iter(property.name.split('.').take(parts)).join(".");
        let keys = Keys {
            sources,
            prefix: &written,
        };
        let value = |key| keys.get(key).ok().flatten().map(|it| it.value);
        let is_named_so = prefix.contains("redis") || prefix.contains("valkey");
        let is_redis = match leaf {
            "url" => value("url").map_or(is_named_so, |it| {
                it.starts_with("redis") || it.starts_with("valkey")
            }),
            _ => is_named_so || value("port").is_some_and(|it| it == "6379"),
        };
        if is_redis && !STANDARD.contains(&prefix) && !property.value.is_empty() {
            found.insert(written, property.clone());
        }
    }
    found
}
