//! Every subcommand on every backend.

use harness::cluster_servers::ClusterServers;
use harness::mysql_server::MysqlServer;
use harness::redis_server::RedisServer;
use harness::zookeeper_server::ZooKeeperServer;
use nix::sys::signal::Signal::SIGTERM;

use super::status::{assert_shows_and_frees_a_read_write_lock, connect, force_with};
use super::{BUSY, Cli, LOST};

/// `known` are those of `count`, `ttl_ms` and `waiters` that the backend can tell.
fn assert_every_subcommand_works(cli: &Cli, known: &[&str]) {
    let names = ["/shop/a", "/shop/a/b", "50%_[x]", "Stock", "订单 7"];
    let mut holders = Vec::from(names.map(|name| cli.hold(name)));
    assert_eq!(cli.names("*"), names);
    assert_eq!(cli.names("/shop/a/*"), ["/shop/a/b"]);
    assert_eq!(cli.names(r"50%_\[?]"), ["50%_[x]"]);
    assert_eq!(cli.names("订? [0-9]"), ["订单 7"]);
    assert_eq!(cli.names("stock"), [""; 0]);

    let status = cli.json(&["status", "Stock"]);
    let (count, ttl) = (&status["holders"][0]["count"], &status["ttl_ms"]);
    for (figure, value) in [
        ("count", count),
        ("ttl_ms", ttl),
        ("waiters", &status["waiters"]),
    ] {
        assert_eq!(
            value.is_u64(),
            known.contains(&figure),
            "{figure}: {status}"
        );
    }
    assert!(ttl.as_u64().is_none_or(|ttl| (1..=30_000).contains(&ttl)));
    cli.call(&["run", "Stock", "--wait", "0", "--", "true"])
        .exits(BUSY, "busy");

    if known.contains(&"waiters") {
        let mut quitter = cli.start(&["run", "Stock", "--", "echo", "ran"]);
        cli.until_waiters("Stock", 1);
        quitter.signal(SIGTERM);
        assert_eq!(quitter.finish().exits(-(SIGTERM as i32), ""), "");
    }
    // A place that the quitter had left in a queue would now keep this one out.
    assert!(
        cli.call(&["unlock", "--force", "Stock"])
            .success()
            .contains("forced open")
    );
    cli.call(&["run", "Stock", "--wait", "0", "--", "true"])
        .success();
    assert!(
        cli.call(&["unlock", "--force", "Stock"])
            .success()
            .contains("not held")
    );
    assert_eq!(cli.json(&["status", "Stock"])["locked"], false);

    let mut forced = holders.remove(3);
    // Ends its input, unless it has found out and exited already.
    drop(forced.process.child().stdin.take());
    forced.finish().exits(LOST, "was lost");
    assert_bench_measures(cli);
    for mut holder in holders {
        holder.types("\n");
        holder.finish().success();
    }
    assert_eq!(cli.names("*"), [""; 0]);
}

fn assert_bench_measures(cli: &Cli) {
    let load = [
        "--tasks",
        "3",
        "--names",
        "1",
        "--hold",
        "10ms",
        "--duration",
        "200ms",
    ];
    let figures = cli.json(&[&["bench"], &load[..]].concat());
    let [p50, p99, max] =
        ["p50", "p99", "max"].map(|it| figures["latency_ms"][it].as_f64().unwrap());
    assert!(0.0 < p50 && p50 <= p99 && p99 <= max, "{figures}");
    // The holds of one name cannot overlap.
    let cycles = figures["cycles"].as_f64().unwrap();
    assert!(cycles <= 23.0, "{figures}");
    assert!((figures["cycles_per_second"].as_f64().unwrap() - cycles * 5.0).abs() < 0.01);
}

#[test]
fn a_bench_uses_only_keys_of_its_own_and_leaves_none() {
    harness::needs!(Acl, ());
    let server = RedisServer::start();
    let only_its_own = ["resetkeys", "~ferrisson-bench:*"];
    server.insist::<()>(&[&["ACL", "SETUSER", "default"], &only_its_own[..]].concat());
    let text = Cli(server.url())
        .call(&["bench", "--tasks", "4", "--duration", "200ms"])
        .success();
    assert!(text.contains("names 4") && text.contains("p99.9"), "{text}");
    assert!(server.calls("hset") >= 4);
    assert_eq!(server.insist::<u32>(&["DBSIZE"]), 0);
}

#[test]
fn every_subcommand_works_on_a_cluster() {
    let cluster = ClusterServers::start();
    cluster.calm_down();
    assert_every_subcommand_works(&Cli(cluster.url()), &["count", "ttl_ms", "waiters"]);
    let scanned = cluster.nodes.iter().filter(|node| node.calls("scan") > 0);
    assert_eq!(scanned.count(), 3);
}

#[test]
fn a_quorum_shows_what_a_majority_has_also_with_a_member_down() {
    let mut servers = [(); 3].map(|()| RedisServer::start());
    let cli = Cli(servers.each_ref().map(RedisServer::url).join(" "));
    let owner = |number| format!("0b9c3f0e-5a57-4c1e-9d0a-6f1f4f6f2b11:{number}");
    servers[2].insist::<()>(&["HSET", "minority", &owner(1), "1"]);
    for (server, number) in servers.iter().zip([1, 1, 2]) {
        server.insist::<()>(&["HSET", "split", &owner(number), "1"]);
    }
    assert_eq!(cli.names("*"), ["split"]);
    assert_eq!(
        cli.json(&["status", "split"])["holders"][0]["owner"],
        owner(1)
    );
    cli.call(&["unlock", "--force", "split"]).success();

    assert_every_subcommand_works(&cli, &["count", "ttl_ms", "waiters"]);

    let _holder = cli.hold("job");
    servers[2].kill();
    assert_eq!(cli.names("*"), ["job"]);
    assert_eq!(cli.json(&["status", "job"])["locked"], true);
    cli.call(&["unlock", "--force", "job"]).success();
    assert_eq!(cli.names("*"), [""; 0]);
}

/// One test, since these servers are dear to start.
#[tokio::test(flavor = "multi_thread")]
async fn every_subcommand_works_on_mysql_on_zookeeper_and_on_a_mixed_quorum() {
    let (mysql, zookeeper, redis) = (
        MysqlServer::start(),
        ZooKeeperServer::start(),
        RedisServer::start(),
    );
    let chrooted = Cli(format!("{}/app", zookeeper.url()));
    assert_every_subcommand_works(&Cli(mysql.url()), &["ttl_ms"]);
    assert_every_subcommand_works(&chrooted, &["waiters"]);
    assert_shows_and_frees_a_read_write_lock(&chrooted.0, force_with(&chrooted)).await;

    let whole = connect(&zookeeper.url()).await;
    let guard = whole.get_lock("/top").acquire().await.unwrap();
    assert_eq!(Cli(zookeeper.url()).names("/t*"), ["/top"]);
    guard.unlock().await.unwrap();

    let mixed = Cli(format!(
        "{} {} {}/mixed",
        redis.url(),
        mysql.url(),
        zookeeper.url()
    ));
    let mut holder = mixed.hold("job");
    assert_eq!(mixed.names("*"), ["job"]);
    mixed
        .call(&["run", "job", "--wait", "0", "--", "true"])
        .exits(BUSY, "busy");
    holder.types("\n");
    holder.finish().success();
    assert_bench_measures(&mixed);
}
