//! What is refused, with the file, the line and no secret.

use ferrisson::Config;

use super::{PROPERTIES, Project, YML, assert_refused};

#[test]
fn a_bad_value_is_named_with_its_line() {
    for (line, problem) in [
        ("timeout: 10 s", "no space"),
        ("port: 0", "from 1 to 65535"),
        ("database: secret", "from 0 to 255"),
        ("ssl: secret", "true or false"),
        (
            "password: ${FERRISSON_UNSET}",
            "${FERRISSON_UNSET}, which is not set",
        ),
        ("port: ${FERRISSON_UNSET}", "not set"),
        ("password: my${secret}", "not set"),
        ("password: {secret}", "in quotes"),
        ("password: @secret@", "Maven"),
        ("password: ${spring.data.redis.password}", "circle"),
        ("host: redis://:secret@a", "no scheme"),
        ("host:", "is empty"),
        ("url: http://:secret@a", "must begin with redis://"),
        ("url: redis://u:secret", "port"),
        ("cluster.nodes: ${FERRISSON_UNSET:}", "empty"),
        ("sentinel.nodes: a", "sentinel.master"),
        ("password: secret: a", "not valid YAML"),
    ] {
        let outcome = Project::redis(&format!("host: a\n{line}")).read("");
        assert_refused(outcome, &["application.yml, line 3", problem]);
    }
}

#[test]
fn a_bad_reference_or_condition_is_named_with_its_line() {
    for (line, problem) in [
        (
            "redis.redisson.config=classpath:redisson.yaml",
            "redisson.file",
        ),
        (
            "redis.redisson.config=threads: 1\\nthreds: 1",
            "in its text, line 2: unknown key",
        ),
        ("redis.redisson.file=classpath:none.yaml", "none.yaml"),
        ("config.import=none.yml", "does not exist"),
        (
            "config.import=configserver:http://u:secret@a",
            "cannot be read",
        ),
        ("config.activate.on-profile=a & b | c", "condition"),
        ("redis.ssl=\"true\"", "quotes are a part"),
        ("profiles.active=../a", "names of profiles"),
        ("redis.password=secret\\u12", "hex digits"),
    ] {
        let project = Project::new(&[(PROPERTIES, &format!("spring.redis.host=a\nspring.{line}"))]);
        assert_refused(
            project.read(""),
            &["application.properties, line 2", problem],
        );
    }
}

#[test]
fn runaway_files_are_refused() {
    let doubling = |seed: &str| {
        let level = |n| format!("k{n}=${{k{0}}}${{k{0}}}\n", n - 1);
        format!(
            "spring.redis.host=${{k25}}\nk0={seed}\n{}",
            String::from_iter((1..26).map(level))
        )
    };
    for (text, problem) in [
        (doubling(""), "1000 placeholders"),
        (doubling(&"a".repeat(1000)), "64 KiB"),
        (
            format!("spring.profiles={}a", "(".repeat(100_000)),
            "condition",
        ),
        ("#---\n".repeat(1000), "documents"),
        (" ".repeat(2 << 20), "1 MiB"),
    ] {
        assert_refused(Project::new(&[(PROPERTIES, &text)]).read(""), &[problem]);
    }
    assert_refused(Project::yml(&"[".repeat(50_000)).read(""), &["nested"]);
    let project = Project::yml("spring.config.import: 0.yml");
    for n in 0..70 {
        let text = format!("spring.config.import: {}.yml", n + 1);
        std::fs::write(project.main.with_file_name(format!("{n}.yml")), text).unwrap();
    }
    assert_refused(project.read(""), &["64 files"]);
}

#[test]
fn either_kind_of_file_gets_its_own_errors() {
    for (name, text, problem) in [
        (
            "a.yaml",
            "singleServerConfg: {}",
            "a.yaml, line 1: unknown key",
        ),
        (
            "a.yaml",
            "spring.redis.port: a",
            "a.yaml, line 1: spring.redis.port",
        ),
        (YML, "a:\u{a0}1\nb: 1", "line 1 has a no-break space"),
        (
            "A.PROPERTIES",
            "spring.redis.port=a",
            "line 1: spring.redis.port",
        ),
        (YML, "server.port: 1", "no Redis settings"),
    ] {
        assert_refused(
            Config::from_file(&Project::new(&[(name, text)]).main),
            &[problem],
        );
    }
}
