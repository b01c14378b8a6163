//! Finding the files, and stacking their documents in Spring's order.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::document::{Document, Property};
use super::sources::{Sources, find, items};
use super::{profiles, properties};
use crate::config::yaml::{self, text};
use crate::error::{Error, Result};

/// The weakest first.
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "properties"];
const MOST_FILES: usize = 64;
const MOST_DOCUMENTS: usize = 256;

pub(super) struct Files {
    pub main: PathBuf,
    /// Each file is read once, although the stack is built twice.
    parsed: Vec<(PathBuf, Vec<Rc<Document>>)>,
    stacked: Vec<PathBuf>,
}

/// One byte more than the parsers take, so that they can refuse the file.
pub(super) fn bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let outcome = File::open(path)
        .and_then(|file| file.take(text::LARGEST as u64 + 1).read_to_end(&mut bytes));
    outcome
        .map(|_| bytes)
        .map_err(|error| Error::config(format!("{}: {error}", path.display())))
}

/// For a file that does not read as Redisson's: whose error will help more.
pub(super) fn is_springs(path: &Path, bytes: &[u8]) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let has_key = |line: &str| {
        line.trim_start_matches(['\u{feff}', ' ', '{', '"', '\''])
            .starts_with("spring")
    };
    let name = name.to_lowercase();
    name.starts_with("application")
        || name.ends_with(".properties")
        || String::from_utf8_lossy(bytes).lines().any(has_key)
}

fn parse(path: &Path, bytes: &[u8]) -> Result<Vec<Rc<Document>>> {
    let name: Rc<str> = path.display().to_string().into();
    let documents = match path.extension() {
        Some(extension) if extension.eq_ignore_ascii_case("properties") => {
            properties::parse(bytes, &name)
        }
        _ => Document::from_yaml(bytes, &name),
    };
    let documents = documents.map_err(|error| yaml::named(error, &name))?;
    if documents.len() > MOST_DOCUMENTS {
        return Err(Error::config(format!(
            "{name}: it has more than {MOST_DOCUMENTS} documents"
        )));
    }
    Ok(documents.into_iter().map(Rc::new).collect())
}

/// The file with `ending` in place of its extension.
fn sibling(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(ending);
    path.with_file_name(name)
}

impl Files {
    pub fn open(path: &Path, bytes: &[u8]) -> Result<Self> {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        for (dash, _) in stem.match_indices('-') {
            let mains = EXTENSIONS.map(|it| path.with_file_name(format!("{}.{it}", &stem[..dash])));
            if let Some(main) = mains.iter().find(|it| it.exists()) {
                let (path, main, profile) = (path.display(), main.display(), &stem[dash + 1..]);
                return Err(Error::config(format!(
                    "{path}: it has only a part of the settings; give {main} and the profile {profile}"
                )));
            }
        }
        Ok(Self {
            main: path.into(),
            parsed: vec![(path.into(), parse(path, bytes)?)],
            stacked: Vec::new(),
        })
    }

    pub fn names(&self) -> Vec<String> {
        self.stacked
            .iter()
            .map(|it| it.display().to_string())
            .collect()
    }

    /// Whether a file or a document is there for this profile.
    pub fn mention(&self, profile: &str) -> bool {
        let suffix = format!("-{profile}");
        let is_named = |path: &Path| {
            path.file_stem()
                .is_some_and(|it| it.to_string_lossy().ends_with(&suffix))
        };
        self.parsed.iter().any(|(path, documents)| {
            is_named(path)
                || documents
                    .iter()
                    .any(|it| profiles::is_in_condition(it, profile))
        })
    }

    /// With `None`, only what does not depend on the profiles.
    pub fn load(&mut self, profiles: Option<&[String]>) -> Result<Sources> {
        self.stacked.clear();
        let (main, mut sources) = (self.main.clone(), Sources::default());
        let suffixes = profiles
            .unwrap_or_default()
            .iter()
            .map(|it| format!("-{it}"));
        if !EXTENSIONS
            .iter()
            .any(|it| main.extension() == Some(it.as_ref()))
        {
            self.stack(&main, profiles, &mut sources)?;
        }
        for suffix in [String::new()].into_iter().chain(suffixes) {
            for extension in EXTENSIONS {
                let path = sibling(&main, &format!("{suffix}.{extension}"));
                if path.exists() {
                    self.stack(&path, profiles, &mut sources)?;
                }
            }
        }
        for import in sources.split(items(None, "spring.config.import"))? {
            self.import(&import, &main, profiles, &mut sources)?;
        }
        if let Some(json) =
            find(None, "spring.application.json").filter(|it| it.value.contains("redis"))
        {
            return Err(json.error(
                "is not read; give its Redis settings as variables such as SPRING_DATA_REDIS_HOST",
            ));
        }
        Ok(sources)
    }

    fn stack(
        &mut self,
        path: &Path,
        profiles: Option<&[String]>,
        sources: &mut Sources,
    ) -> Result<()> {
        let identity = |it: &Path| it.canonicalize().unwrap_or_else(|_| it.into());
        if self.stacked.iter().any(|it| identity(it) == identity(path)) {
            return Ok(());
        }
        if self.stacked.len() == MOST_FILES {
            return Err(Error::config(format!(
                "{}: more than {MOST_FILES} files are read, counting imports",
                path.display()
            )));
        }
        self.stacked.push(path.into());
        let documents = match self.parsed.iter().find(|it| it.0 == path) {
            Some((_, documents)) => documents.clone(),
            None => {
                let documents = parse(path, &bytes(path)?)?;
                self.parsed.push((path.into(), documents.clone()));
                documents
            }
        };
        for document in documents {
            if profiles::admit(&document, profiles)? {
                sources.documents.push(document.clone());
                for import in sources.split(items(Some(&document), "spring.config.import"))? {
                    self.import(&import, path, profiles, sources)?;
                }
            }
        }
        Ok(())
    }

    fn import(
        &mut self,
        import: &Property,
        importer: &Path,
        profiles: Option<&[String]>,
        sources: &mut Sources,
    ) -> Result<()> {
        let optional = import.value.strip_prefix("optional:");
        let location = optional.unwrap_or(&import.value);
        let is_readable = |path: &PathBuf| !location.ends_with([']', '/']) && !path.is_dir();
        let Some(path) = self.locate(location, importer).filter(is_readable) else {
            let error =
                import.error("is not a YAML or .properties file, so its settings cannot be read");
            if optional.is_none() {
                return Err(error);
            }
            if profiles.is_some() {
                tracing::warn!("{error}");
            }
            return Ok(());
        };
        if path.exists() {
            self.stack(&path, profiles, sources)?;
        } else if optional.is_none() {
            return Err(import.error(format!("names {}, which does not exist", path.display())));
        }
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        for profile in profiles.unwrap_or_default() {
            let path = sibling(&path, &format!("-{profile}.{extension}"));
            if path.exists() {
                self.stack(&path, profiles, sources)?;
            }
        }
        Ok(())
    }

    /// `None` for what is not a local file, such as a config server. A bare path is relative to `beside`.
    pub fn locate(&self, location: &str, beside: &Path) -> Option<PathBuf> {
        let next_to = |file: &Path, path: &str| Some(file.parent()?.join(path));
        match location.split_once(':') {
            Some(("classpath" | "classpath*", path)) => {
                next_to(&self.main, path.trim_start_matches('/'))
            }
            Some(("file", path)) => Some(path.strip_prefix("//").unwrap_or(path).into()),
            Some(_) => None,
            None => next_to(beside, location),
        }
    }
}
