//! Redisson's translation of announced addresses.

use super::setting::Setting;
use super::{Demand, File, variables};
use crate::config::{Address, Config};
use crate::error::Result;

/// Redisson's classes that are only a table, and the field that holds it.
const TABLES: [(&str, &str); 2] = [
    ("HostNatMapper", "hostsMap"),
    ("HostPortNatMapper", "hostsPortMap"),
];

pub(super) fn apply(file: &File, mut config: Config) -> Result<Config> {
    let Some(mapper) = file.custom("natMapper", "DefaultNatMapper")? else {
        return with_table(file.section.get("natMap"), config);
    };
    for (class, field) in TABLES {
        if mapper.is_class(class)? {
            let table = mapper.section()?.get(field);
            if !table.is_set() {
                return Err(mapper.error(format!("has no {field}")));
            }
            return with_table(table, config);
        }
    }
    config.demands.push(Demand {
        is_met: |config| config.redis.nat.is_set(),
        error: mapper.error(
            "is a Java class; give the same mapping to Config::nat_map or Config::nat_mapper",
        ),
    });
    Ok(config)
}

fn with_table(table: Setting, config: Config) -> Result<Config> {
    let mut pairs = Vec::new();
    for (key, value) in table.pairs()? {
        let from = variables::fill(key, false).map_err(|problem| value.error(problem))?;
        let to = value.text()?.unwrap_or_default();
        if [&from, &to]
            .iter()
            .any(|it| Address::parse(it.trim(), 0).is_err())
        {
            return Err(value.error("must pair addresses that are each a host, or host:port"));
        }
        pairs.push((from, to));
    }
    // Of two equal keys the later counts, and `nat_map` takes the first.
    pairs.reverse();
    Ok(if pairs.is_empty() {
        config
    } else {
        config.nat_map(pairs)
    })
}
