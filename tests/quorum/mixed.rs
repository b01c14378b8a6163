//! A quorum of Redis, MySQL and ZooKeeper.

use ferrisson::RedLock;

use crate::support::*;

async fn work_goes_on_while_each_backend_is_stopped_in_turn(env: Env<Redis>) -> Outcome {
    let (mut mysql, mut zookeeper) =
        off_runtime(|| (MysqlServer::start(), ZooKeeperServer::start())).await;
    let urls = [env.urls().remove(0), mysql.url(), zookeeper.url()];
    let (section, mut churns, mut clients) = (Section::default(), Vec::new(), Vec::new());
    for _ in 0..3 {
        let members = urls.iter().map(|url| trusting(Config::new(url)));
        let client = RedLock::with_configs(members).await?;
        churns.push(Churn::start(&client.get_lock(NAME), &section, 3));
        clients.push(client);
    }
    let work_goes_on = async |stage: &str| {
        println!("{stage}");
        let before = section.visits();
        eventually!(section.visits() >= before + 10);
    };

    work_goes_on("all are up").await;
    env.server().kill();
    work_goes_on("Redis is down").await;
    env.server().restart();

    mysql.kill();
    work_goes_on("MySQL is down").await;
    tokio::task::block_in_place(|| mysql.restart());

    zookeeper.kill();
    work_goes_on("ZooKeeper is down").await;
    tokio::task::block_in_place(|| zookeeper.restart());
    work_goes_on("all are back").await;

    for churn in churns {
        churn.stop().await?;
    }
    for client in clients {
        client.shutdown().await;
    }
    Ok(())
}

async fn fencing_is_unsupported(env: Env<Mixed>) -> Outcome {
    let lock = env.client(usual).await.get_fenced_lock(NAME);
    let message = assert_fails!(lock.acquire().await, Unsupported);
    assert!(message.contains("fencing"), "{message}");
    Ok(())
}

async fn a_database_or_an_ensemble_under_two_names_is_refused(env: Env<Mixed>) -> Outcome {
    let (urls, (_proxy, aliases)) = (env.urls(), env.proxy());
    for twin in 1..3 {
        let members = [&urls[0], &urls[twin], &aliases[twin]];
        let message = assert_fails!(RedLock::connect(members).await, Config);
        assert!(message.contains("twice"), "{message}");
    }
    Ok(())
}

on_redis!(work_goes_on_while_each_backend_is_stopped_in_turn);
stamp!(
    on_mixed,
    Mixed,
    Real,
    fencing_is_unsupported,
    a_database_or_an_ensemble_under_two_names_is_refused
);
