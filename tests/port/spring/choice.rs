//! Files with no Redis, or with two.

use ferrisson::Config;

use super::{Project, assert_refused, assert_rows};

#[test]
fn a_file_with_no_redis_is_never_localhost() {
    for (text, problem) in [
        ("", "no Redis settings"),
        (
            "spring.redis.timeout: 1s\nspring.rabbitmq.host: a",
            "no Redis settings",
        ),
        (
            "shop.redis.host: a",
            "line 1: shop.redis.host looks like a Redis",
        ),
        (
            "spring.data.redis.redisson.config: a",
            "prefix is spring.redis.redisson",
        ),
        (
            "spring.redis.redisson.config:\n  singleServerConfig.address: a",
            "write `config: |`",
        ),
    ] {
        assert_refused(Project::yml(text).read(""), &["application.yml", problem]);
    }
}

#[test]
fn a_second_redis_is_refused_until_the_caller_picks_one() {
    for (prefix, keys, url) in [
        ("shop.lock-redis", "{host: b}", "redis://b:6379"),
        (
            "locks",
            "{host: a, port: 6379, database: 1}",
            "redis://a:6379/1",
        ),
        ("locks", "{url: 'redis://:secret@b'}", "redis://b:6379"),
        ("redis", "{cluster.nodes: [b]}", "redis-cluster://b:6379"),
        ("spring.redis", "{host: b}", "redis://b:6379"),
    ] {
        let project = Project::yml(&format!("spring.data.redis.host: a\n{prefix}: {keys}"));
        assert_refused(
            project.read(""),
            &["line 2", "second Redis", prefix, "--spring-prefix"],
        );
        for (prefix, url) in [(prefix, url), ("spring.data.redis", "redis://a:6379")] {
            let config = Config::from_spring_prefix(&project.main, &[], prefix).unwrap();
            assert_rows(&config, &[&format!("url {url}"), &format!("keys {prefix}")]);
        }
    }
}

#[test]
fn the_same_redis_twice_and_other_services_are_no_conflict() {
    let text = "spring.redis.host: a\nspring.data.redis.host: a\nshop.redis.host: ${spring.redis.host}\nmail.host: b\nredis-ui.url: http://c";
    Project::yml(text).assert_reads("", &["url redis://a:6379"]);
}

#[test]
fn a_url_of_another_server_is_a_second_redis_under_any_key() {
    let project = |url| Project::yml(&format!("spring.redis.host: a\nshop.locks.address: {url}"));
    assert_refused(
        project("redis://:secret@b").read(""),
        &["line 2", "second Redis"],
    );
    project("redis://${spring.redis.host}:6379").assert_reads("", &["url redis://a:6379"]);
}

#[test]
fn a_profiles_file_is_not_read_without_the_main_one() {
    let project = Project::new(&[
        ("application-eu-prod.yml", "spring.redis.host: a"),
        ("application.properties", "spring.redis.database=3"),
    ]);
    assert_refused(
        project.read(""),
        &["application.properties", "profile eu-prod"],
    );
}

#[test]
fn a_doubt_about_the_server_is_a_warning_in_the_description() {
    let rows = Project::redis("port: 1")
        .read("prdo")
        .unwrap()
        .describe()
        .unwrap();
    let warnings = rows
        .iter()
        .filter(|it| it.severity == ferrisson::Severity::Warning);
    assert_eq!(warnings.count(), 2, "{rows:?}");
}
