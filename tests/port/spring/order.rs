//! Which files and documents count, and which of them wins.

use super::{PROPERTIES, Project, STAGES, YML, assert_refused};

#[test]
fn a_properties_file_is_read_in_all_its_spellings() {
    let text = "# a\\\nspring.redis.host = cache\n! spring.redis.host=old\nversion=@project.version@\nname=de\\u0073k\n\
        spring.redis.PORT: 63\\\n   80\nspring.redis.database 2\nspring.redis.timeout=2500\nspring.redis.pasword=secret\n\
        spring.redis.connect_timeout=PT4S\nspring.redis.clientName=${name}\nspring.redis.lettuce.pool.max-wait=-1ms\n";
    for text in [
        text.into(),
        text.replace('\n', "\r\n"),
        format!("\u{feff}{text}"),
    ] {
        let rows = [
            "url redis://cache:6380/2",
            "timeout 2.5s",
            "connect timeout 4s, not used",
            "client name desk, not used",
            "login user default, with no password",
        ];
        Project::new(&[(PROPERTIES, &text)]).assert_reads("", &rows);
    }
}

#[test]
fn later_profiles_win_key_by_key_and_maven_is_no_obstacle() {
    let project = Project::new(&[
        (
            YML,
            "spring.profiles:\n  active: @stage@\nlevel: @log.level@\n",
        ),
        (
            "application-dev.yml",
            "a: b\n--- # 缓存\nspring.data:\n  redis: {host: dev, port: 1, timeout: 10s}\n  redis.password:\nredisson.singleServerConfig.timeout: 1",
        ),
        (
            "application-prod.yml",
            "spring.data.redis: {host: prod, port: '2', password: 12, timeout: 1m, connectTimeout: 1500ms}",
        ),
    ]);
    assert_refused(
        project.read(""),
        &["application.yml, line 2", "Maven, so name one"],
    );
    let (none, kept) = (
        "login user default, with no password",
        "connect timeout 1.5s, not used",
    );
    project.assert_reads("dev", &["url redis://dev:1", "timeout 10s", none]);
    project.assert_reads("prod,dev", &["url redis://dev:1", none, kept]);
    for profiles in ["prod", "dev,prod"] {
        project.assert_reads(
            profiles,
            &[
                "url redis://prod:2",
                "timeout 60s",
                "login user default, with a password",
                kept,
            ],
        );
    }
}

#[test]
fn documents_follow_groups_and_placeholders_are_resolved_last() {
    let project = Project::yml(STAGES);
    project.assert_reads(
        "",
        &[
            "url redis://desk:6379/1",
            "profiles desk",
            "login user default, with no password",
        ],
    );
    project.assert_reads(
        "live",
        &[
            "url redis://main:6379/2",
            "profiles live, hosted, audit",
            "login user shop, with a password",
            "timeout 2s",
        ],
    );
    project.assert_reads("qa", &["url redis://main:6379/3", "timeout 3s"]);
}

#[test]
fn profiles_may_be_included_or_default() {
    for (keys, given, active) in [
        ("{}", "", "default"),
        ("{default: a}", "", "a"),
        ("{default: a, active: 'b, c', include: [d]}", "", "d, b, c"),
        (
            "{active: b, include: d, group: {e: f, f: e}}",
            "e",
            "d, e, f",
        ),
    ] {
        let project = Project::yml(&format!("spring.redis.host: a\nspring.profiles: {keys}"));
        project.assert_reads(given, &[&format!("profiles {active}")]);
    }
}

#[test]
fn a_condition_is_an_expression_under_either_key() {
    for key in ["spring.profiles", "spring.config.activate.on-profile"] {
        for (condition, host) in [
            ("a", "met"),
            ("c, b", "met"),
            ("!a", "unmet"),
            ("a & (c | !b)", "unmet"),
            ("!(c|d) & a & b", "met"),
        ] {
            let text =
                format!("spring.redis.host=unmet\n#---\n{key}={condition}\nspring.redis.host=met");
            Project::new(&[(PROPERTIES, &text)])
                .assert_reads("a,b", &[&format!("url redis://{host}:6379")]);
        }
    }
}

#[test]
fn properties_beat_yaml_and_an_import_beats_its_importer() {
    let project = Project::new(&[
        (
            YML,
            "spring.redis: {host: yml, port: 1, database: 1}\nspring.config.import: [classpath:more/a.yml, 'optional:none.yml']",
        ),
        (
            "more/a.yml",
            "spring.redis: {host: imported, port: 2}\nspring.config.import: ../application.yml",
        ),
        ("more/a-dev.yml", "spring.redis.port: 3"),
        (PROPERTIES, "spring.redis.host=properties"),
        (
            "redisson.yaml",
            "singleServerConfig.address: redis://unnamed",
        ),
    ]);
    project.assert_reads("", &["url redis://properties:2/1"]);
    project.assert_reads("dev", &["url redis://properties:3/1"]);
}

#[test]
fn a_list_is_replaced_whole() {
    let project = Project::new(&[
        (
            "application.yaml",
            "spring.data.redis:\n  database: 9\n  cluster.nodes:\n  - a:1\n  - b:2\n  - redis://c:3",
        ),
        (
            "application-text.properties",
            "spring.data.redis.cluster.nodes=d:4, e:5",
        ),
        (
            "application-index.properties",
            "spring.data.redis.cluster.nodes[0]=f:6",
        ),
    ]);
    project.assert_reads("", &["url redis-cluster://a:1,b:2,c:3", "database 0"]);
    project.assert_reads("text", &["url redis-cluster://d:4,e:5"]);
    project.assert_reads("index", &["url redis-cluster://f:6"]);
}
