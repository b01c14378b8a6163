//! Spring Boot's files, read as Redisson's starter reads them.
//!
//! `files` and `profiles` stack up the documents that count, `choice` finds the one Redis in them, and `redis` reads its keys.

mod choice;
mod document;
mod duration;
mod expression;
mod files;
mod placeholders;
mod profiles;
mod properties;
mod redis;
mod scalar;
mod sources;

use std::path::Path;

use super::Config;
use super::yaml::{self, variables::Forms};
use crate::error::Result;
use files::Files;

/// # Spring's files
impl Config {
    /// The Redis settings in Spring Boot's `application.yml` or `application.properties`, with the profile files beside it, its
    /// imports, and the environment's overrides. No `profiles` means the file's active ones. Other methods then override them.
    ///
    /// ```no_run
    /// let config = ferrisson::Config::from_spring("src/main/resources/application.yml", &["prod"])?;
    /// # Ok::<(), ferrisson::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Config`](crate::Error::Config), with the file and the line, for bad syntax, a bad value or a placeholder that has no
    /// value. Also if the files name no Redis, or two: then use [`from_spring_prefix`](Self::from_spring_prefix).
    pub fn from_spring(path: impl AsRef<Path>, profiles: &[&str]) -> Result<Self> {
        let path = path.as_ref();
        read(Files::open(path, &files::bytes(path)?)?, profiles, None)
    }

    /// Like [`from_spring`](Self::from_spring), for `host`, `port` and the other keys under `prefix`, such as `app.lock.redis`. Any other
    /// Redis in the files is ignored.
    pub fn from_spring_prefix(
        path: impl AsRef<Path>,
        profiles: &[&str],
        prefix: &str,
    ) -> Result<Self> {
        let (path, prefix) = (path.as_ref(), prefix.trim().trim_end_matches('.'));
        read(
            Files::open(path, &files::bytes(path)?)?,
            profiles,
            Some(prefix),
        )
    }

    /// Reads Redisson's file as [`from_yaml`](Self::from_yaml) does, or Spring's as [`from_spring`](Self::from_spring) does with its
    /// active profiles.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = files::bytes(path)?;
        match yaml::read(&bytes, Forms::All) {
            Err(_) if files::is_springs(path, &bytes) => {
                read(Files::open(path, &bytes)?, &[], None)
            }
            outcome => outcome.map_err(|error| yaml::named(error, path.display())),
        }
    }
}

fn read(mut files: Files, given: &[&str], prefix: Option<&str>) -> Result<Config> {
    let profiles = profiles::active(&files.load(None)?, given)?;
    let sources = files.load(Some(&profiles))?;
    let reading = choice::choose(&sources, prefix, &files)?;
    let mut doubts = Vec::from_iter(reading.warnings.iter().map(ToString::to_string));
    if profiles != ["default"] && !profiles.iter().any(|it| files.mention(it)) {
        let (main, profiles) = (files.main.display(), profiles.join(", "));
        doubts.push(format!("{main}: no file or document is for the profile {profiles}; check its spelling and its case"));
    }
    for doubt in &doubts {
        tracing::warn!("{doubt}");
    }
    let names = Vec::from_iter(files.names().into_iter().chain(reading.file)).join(", ");
    let (profiles, keys, mut config) = (profiles.join(", "), reading.keys, reading.config);
    let (url, database) = choice::place(&config).unwrap_or_default();
    tracing::info!(
        files = names,
        profiles,
        keys,
        url,
        database,
        "read Spring's settings"
    );
    config.doubts = doubts;
    config.origin.splice(
        ..0,
        [("files", names), ("profiles", profiles), ("keys", keys)],
    );
    Ok(config)
}
