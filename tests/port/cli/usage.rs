//! Which servers are used, and what a mistake is answered with.

use std::fs;

use harness::redis_server::RedisServer;

use super::{CONFIG, Cli, USAGE};

#[test]
fn there_is_no_default_server() {
    let mut unset = Cli(String::new()).command(&["list"]);
    let ended = super::Running::start(unset.env_remove("FERRISSON_URL")).finish();
    ended.exits(USAGE, "no server is named");
    Cli(" ".into())
        .call(&["list"])
        .exits(USAGE, "FERRISSON_URL");
}

#[test]
fn completions_need_no_server() {
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let script = Cli(String::new()).call(&["completions", shell]).success();
        assert!(script.contains("hold-at-least"), "{shell}: {script}");
    }
}

#[test]
fn a_mistake_is_named() {
    let cli = Cli("memory://".into());
    for (arguments, complaint) in [
        ("run job", "<COMMAND>"),
        ("run job --wait 3 -- true", "a unit"),
        ("run job --wait 1e400s -- true", "a unit"),
        ("run job --wait 99999999999999999999d -- true", "too long"),
        ("run job --lease 0 -- true", "between 1 ms and 365 days"),
        (
            "run job --read --write -- true",
            "'--read' cannot be used with '--write'",
        ),
        (
            "run job --fair --fenced -- true",
            "'--fair' cannot be used with '--fenced'",
        ),
        (
            "run job --fair --permits 2 -- true",
            "'--fair' cannot be used with '--permits",
        ),
        ("run job --permits 0 -- true", "--permits"),
        ("run job --resize -- true", "--permits"),
        (
            "run job --resize --read -- true",
            "'--resize' cannot be used with",
        ),
        (
            "run job --lease 1s --hold-at-least 2s -- true",
            "longer than --lease",
        ),
        ("unlock job", "--force"),
        ("unlock --pattern *", "--force"),
        ("unlock --force", "--pattern"),
        ("unlock --force job --pattern *", "cannot be used with"),
        ("completions dos", "bash"),
        ("list [a", "no ]"),
        ("list --url memory:// --config a.yaml", "not both"),
        ("bench --tasks 0", "--tasks"),
        ("bench --tasks 2 --names 3", "--names"),
        ("bench --duration 0", "--duration"),
        ("bench --duration 1h", "5m at most"),
    ] {
        let arguments: Vec<&str> = arguments.split(' ').collect();
        assert_eq!(cli.call(&arguments).exits(USAGE, complaint), "");
    }
    cli.call(&["status", ""]).exits(USAGE, "must not be empty");
    cli.call(&["list", "--url", "nonsense"])
        .exits(CONFIG, "URL");
}

#[test]
fn urls_before_and_after_the_subcommand_make_one_quorum() {
    let twice = ["--url", "memory://a", "list", "--url", "memory://a"];
    Cli(String::new())
        .call(&twice)
        .exits(CONFIG, "listed twice");
}

#[test]
fn a_password_is_never_shown() {
    let server = RedisServer::start();
    let cli = Cli(format!("redis://nobody:hunter2@{}", server.address()));
    let (help, refusal) = (cli.call(&["list", "--help"]), cli.call(&["list"]));
    assert_eq!((help.code, refusal.code), (0, CONFIG), "{refusal:?}");
    assert!(!format!("{help:?} {refusal:?}").contains("hunter2"));
}

#[test]
fn redissons_file_comes_before_the_environment_and_its_mapper_needs_a_prefix() {
    let (server, folder) = (RedisServer::start(), tempfile::tempdir().unwrap());
    let (path, cli) = (folder.path().join("redisson.yaml"), Cli("memory://".into()));
    let file = ["--config", path.to_str().unwrap()];
    let list = |more: &[&str]| cli.call(&[&["list"], &file[..], more].concat());
    list(&[]).exits(CONFIG, "redisson.yaml: No such file");

    let plain = format!("singleServerConfig:\r\n  address: \"{}\"\r\n", server.url());
    fs::write(&path, &plain).unwrap();
    let _holders = ["sh*p:orders", "shop:stock"].map(|name| Cli(server.url()).hold(name));
    assert!(list(&[]).success().contains("sh*p:orders"));

    fs::write(&path, plain + "nameMapper: !<com.example.Prefix> {}\r\n").unwrap();
    list(&[]).exits(CONFIG, "nameMapper");
    let table = list(&["--name-prefix", "sh*p:"]).success();
    assert!(
        table.ends_with("  orders\n") && table.lines().count() == 2,
        "{table}"
    );

    fs::File::create(&path).unwrap().set_len(1 << 30).unwrap();
    list(&[]).exits(CONFIG, "1 MiB");
}
