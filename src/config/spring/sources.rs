//! The documents that count, under the environment.

use std::env;
use std::rc::Rc;

use super::document::{Document, Property, relaxed};
use super::placeholders;
use crate::error::Result;

#[derive(Clone, Default)]
pub(super) struct Sources {
    /// The weakest first.
    pub documents: Vec<Rc<Document>>,
}

/// A document, or with `None` the environment.
pub(super) type Layer<'a> = Option<&'a Document>;

impl Sources {
    /// The strongest first.
    pub fn layers(&self) -> impl Iterator<Item = Layer<'_>> {
        [None]
            .into_iter()
            .chain(self.documents.iter().rev().map(|it| Some(&**it)))
    }

    /// With its placeholders still in.
    pub fn raw(&self, key: &str) -> Option<Property> {
        self.layers().find_map(|layer| find(layer, key))
    }

    /// `None` also for an empty value, which still hides a weaker one.
    pub fn get(&self, key: &str) -> Result<Option<Property>> {
        let property = self
            .raw(key)
            .map(|it| placeholders::resolve(self, it))
            .transpose()?;
        Ok(property.filter(|it| !it.value.is_empty()))
    }

    /// From one layer, since a list is replaced whole.
    pub fn raw_list(&self, key: &str) -> Vec<Property> {
        self.layers()
            .map(|layer| items(layer, key))
            .find(|it| !it.is_empty())
            .unwrap_or_default()
    }

    pub fn list(&self, key: &str) -> Result<Vec<Property>> {
        self.split(self.raw_list(key))
    }

    /// Resolves the items, and parts them at commas.
    pub fn split(&self, items: Vec<Property>) -> Result<Vec<Property>> {
        let mut parts = Vec::new();
        for item in items {
            let mut item = placeholders::resolve(self, item)?;
            let text = std::mem::take(&mut item.value);
            let values = text.split(',').map(str::trim).filter(|it| !it.is_empty());
            parts.extend(values.map(|value| Property {
                value: value.into(),
                ..item.clone()
            }));
            if parts.len() > 1000 {
                return Err(item.error("has more than 1000 items"));
            }
        }
        Ok(parts)
    }

    /// A property that is indented under the key.
    pub fn under(&self, key: &str) -> Option<&Property> {
        let start = relaxed(key) + ".";
        let firsts = self
            .documents
            .iter()
            .filter_map(|it| it.0.range(start.clone()..).next());
        firsts
            .rev()
            .find(|it| it.0.starts_with(&start))
            .map(|it| it.1)
    }
}

pub(super) fn items(layer: Layer, key: &str) -> Vec<Property> {
    match find(layer, key) {
        Some(only) => vec![only],
        None => (0..)
            .map_while(|index| find(layer, &format!("{key}[{index}]")))
            .collect(),
    }
}

pub(super) fn find(layer: Layer, key: &str) -> Option<Property> {
    if let Some(document) = layer {
        return document.0.get(&relaxed(key)).cloned();
    }
    let underscored = key.replace(['.', '['], "_").replace(']', "");
    let spellings = [
        key.to_owned(),
        underscored.replace('-', ""),
        underscored.replace('-', "_"),
    ];
    let mut names = spellings
        .into_iter()
        .flat_map(|it| [it.clone(), it.to_uppercase()]);
    names.find_map(|name| {
        let value = env::var_os(&name)?.to_string_lossy().into_owned();
        Some(Property {
            name,
            value,
            place: None,
        })
    })
}
