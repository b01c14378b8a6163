//! The files of a run: `results.json`, and the charts and the table beside it.

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, slice};

use serde_json::{Map, Value, json};

use crate::comparison::Comparison;
use crate::figures::Figures;
use crate::machine::Machine;
use crate::options::Options;
use crate::standing::{Entry, Standing};
use crate::{Result, chart};

const JSON_FILE: &str = "results.json";

/// Saved after each part, so that a late failure costs no earlier figure.
pub struct Results {
    folder: PathBuf,
    document: Value,
    other_files: Vec<PathBuf>,
}

impl Results {
    pub fn begin(options: &Options, machine: &Machine) -> Result<Self> {
        let folder = options.out.clone();
        fs::create_dir_all(&folder)
            .map_err(|error| format!("cannot make {}: {error}", folder.display()))?;
        let document = json!({
            "machine": { "cpu": machine.cpu, "cores": machine.cores, "redis": machine.redis },
            "optimized": !cfg!(debug_assertions),
            "options": {
                "arguments": options.arguments,
                "rounds": options.rounds,
                "round_seconds": options.round_length.as_secs_f64(),
                "warm_up_seconds": options.warm_up.as_secs_f64(),
            },
        });
        let mut results = Self {
            folder,
            document,
            other_files: Vec::new(),
        };
        results.add("complete", false.into())?;
        Ok(results)
    }

    pub fn add(&mut self, key: &str, figures: Value) -> Result<()> {
        self.document[key] = figures;
        self.save()
    }

    pub fn add_file(&mut self, name: &str, text: &str) -> Result<()> {
        let path = self.write(name, text)?;
        self.other_files.push(path);
        Ok(())
    }

    pub fn add_backend(&mut self, comparison: &Comparison, caption: &str) -> Result<()> {
        let Comparison {
            backend,
            standings,
            added,
        } = comparison;
        let chart = chart::draw(slice::from_ref(comparison), caption);
        self.add_file(&format!("{}.svg", backend.key), &chart)?;
        self.document["backends"][backend.key] = json!({
            "title": backend.title,
            "added_round_trip_ms": added.map(|added| millis(added.to_ping)),
            "added_to_a_batch_ms": added.map(|added| millis(added.to_batch)),
            "workloads": Value::from_iter(standings.iter().map(standing)),
        });
        self.save()
    }

    pub fn finish(mut self) -> Result<()> {
        self.add("complete", true.into())?;
        println!("\nResults: {}", self.folder.join(JSON_FILE).display());
        for path in &self.other_files {
            println!("         {}", path.display());
        }
        Ok(())
    }

    fn save(&self) -> Result<()> {
        let text = format!("{:#}\n", self.document);
        self.write(JSON_FILE, &text).map(drop)
    }

    fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.folder.join(name);
        fs::write(&path, text)
            .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        Ok(path)
    }
}

pub fn millis(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}

pub fn standing(standing: &Standing) -> Value {
    let (workload, teams) = (standing.workload, standing.teams());
    let ours = teams[0].0.team();
    let ratios: Map<_, _> = (teams[1..].iter().map(|(rival, _)| rival.team()))
        .map(|rival| (rival.to_owned(), standing.ratio(ours, rival).into()))
        .collect();
    json!({
        "key": workload.key,
        "title": workload.title,
        "processes": workload.processes,
        "tasks_in_each": workload.tasks,
        "names": workload.names,
        "work_ms": millis(workload.work),
        "contenders": Value::from_iter(standing.entries.iter().map(entry)),
        "ratios": { "of": ours, "against": ratios },
    })
}

fn entry(entry: &Entry) -> Value {
    json!({
        "key": entry.contender.key,
        "median": figures(&entry.median()),
        "rounds": Value::from_iter(entry.rounds.iter().map(figures)),
    })
}

fn figures(figures: &Figures) -> Value {
    json!({
        "cycles_per_second": figures.rate,
        "p50_ms": figures.p50_micros / 1e3,
        "p99_ms": figures.p99_micros / 1e3,
        "max_ms": figures.max_micros / 1e3,
        "percent_of_grants": Value::from_iter(figures.shares()),
    })
}
