//! The environment's overrides and the warnings, which need a process of their own.

use std::process::Command;

use harness::redis_server::RedisServer;

use super::{EMBEDDED, Project, STAGES};

/// Runs `doctor` with nothing but these variables. Returns all that it prints, with single spaces.
fn doctor(project: &Project, variables: &str, options: &str) -> String {
    let variables = variables
        .split_whitespace()
        .map(|it| it.split_once('=').unwrap());
    let mut command = Command::new(env!("CARGO_BIN_EXE_ferrisson"));
    command
        .env_clear()
        .envs(variables)
        .args(["doctor", "--config"])
        .arg(&project.main);
    let output = command.args(options.split_whitespace()).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(
        output.status.success() && !text.contains("secret"),
        "{text}"
    );
    Vec::from_iter(text.split_whitespace()).join(" ")
}

#[test]
fn the_environment_beats_the_files_and_the_callers_profiles_beat_it() {
    let (stages, embedded) = (Project::yml(STAGES), Project::yml(EMBEDDED));
    let plain = Project::yml("spring.redis: {host: a, port: 1}");
    let hosted = "FERRISSON_STAGE=hosted FERRISSON_HOST=env FERRISSON_PASSWORD=secret";
    for (project, variables, options, expected) in [
        (
            &plain,
            "SPRING_REDIS_HOST=env SPRING_REDIS_DATABASE=6",
            "",
            "redis://env:1/6 ",
        ),
        (
            &plain,
            "SPRING_REDIS_CLUSTER_NODES_0=b:2",
            "",
            "redis-cluster://b:2 ",
        ),
        (
            &plain,
            "SPRING_REDIS_CONNECTTIMEOUT=1s",
            "",
            "connect timeout 1s",
        ),
        (
            &plain,
            "MY_LOCKS_HOST=own",
            "--spring-prefix my.locks",
            "redis://own:6379 ",
        ),
        (&stages, "FERRISSON_HOST=env", "", "redis://desk:6379/1 "),
        (&stages, hosted, "", "redis://env:6379/2 "),
        (
            &stages,
            "SPRING_PROFILES_ACTIVE=qa SPRING_DATA_REDIS_PORT=6500",
            "",
            "redis://main:6500/3 ",
        ),
        (
            &stages,
            "SPRING_PROFILES_ACTIVE=qa",
            "--profile a,b --profile desk",
            "profiles a, b, desk ",
        ),
        (
            &embedded,
            "FERRISSON_PORT=6401",
            "",
            "redis://locks:6401/11 ",
        ),
        (
            &embedded,
            "FERRISSON_PASSWORD=secret",
            "",
            "with a password",
        ),
    ] {
        let text = doctor(project, variables, &format!("--dry-run {options}"));
        assert!(text.contains(expected), "{expected} in {text}");
    }
}

#[test]
fn what_has_no_effect_or_may_differ_from_java_is_a_warning() {
    let redissons = |more| {
        Project::new(&[(
            "a.yaml",
            &format!(
                "singleServerConfig:\n  address: rediss://a\n  sslVerificationMode: NONE\n{more}"
            ),
        )])
    };
    for (project, warning) in [
        (
            Project::redis("url: redis://a/8\ndatabase: 2"),
            "older versions use 2",
        ),
        (
            Project::yml(&STAGES.replace("STAGE:desk", "STAGE:Desk")),
            "is for the profile Desk",
        ),
        (
            Project::yml("spring.redis.host: a\nredisson.singleServerConfig.address: redis://b"),
            "line 2: redisson.singleServerConfig.address is ignored",
        ),
        (Project::redis("port: 1"), "the server is localhost"),
        (
            Project::redis("host: a\nssl.verify-peer: false"),
            "ssl.verify-peer has no effect",
        ),
        (
            Project::redis("host: a\nssl: {enabled: false, bundle: b}"),
            "ssl.bundle has no effect",
        ),
        (
            Project::redis("host: a\nredisson.file: b"),
            "is ignored, as in Java",
        ),
        (redissons(""), "line 3: sslVerificationMode weakens"),
        (
            redissons("sslProtocols: [TLSv1.3]"),
            "line 4: sslProtocols has no effect",
        ),
        (redissons("sslCiphers: [a]"), "sslCiphers has no effect"),
        (
            redissons("sslProvider: OPENSSL"),
            "sslProvider has no effect",
        ),
    ] {
        let text = doctor(&project, "", "--dry-run");
        assert!(
            text.contains("warning: ") && text.contains(warning),
            "{warning} in {text}"
        );
    }
    let dump = Project::new(&[(
        "a.yaml",
        include_str!("../yaml/redisson-3.52.0/cluster.yaml"),
    )]);
    assert!(!doctor(&dump, "", "--dry-run").contains("warning"));
}

#[test]
fn the_doctor_says_which_files_profiles_and_database_it_used() {
    let server = RedisServer::start();
    let project = Project::redis(&format!(
        "host: 127.0.0.1\nport: {}\ndatabase: 4",
        server.address().port()
    ));
    let text = doctor(&project, "", "--profile prod");
    for part in ["application.yml", "profiles prod", "database 4"] {
        assert!(text.contains(part), "{part} in {text}");
    }
}
