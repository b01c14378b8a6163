//! The tower layers, behind a real HTTP client. `examples/web_shop` tests all three together.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use ferrisson::tower::{DuplicateLayer, LockLayer, OwnerLayer, RateLimitLayer, Refusal};
use ferrisson::{Client, Config, Result};
use harness::eventually;
use harness::http::{Connection, serve};
use harness::wait::soon;
use tokio::sync::Semaphore;

use crate::data::{BRIEF, LONG};

fn refuse(why: Refusal) -> Response {
    StatusCode::from_u16(why.status_code())
        .unwrap()
        .into_response()
}

fn named(name: &'static str) -> impl Fn(&Request) -> Option<String> {
    move |request| (request.headers()["x-buyer"] != "nobody").then(|| name.into())
}

#[tokio::test]
async fn a_handler_outlives_a_hang_up_and_keeps_its_lock_and_its_mark() -> Result<()> {
    let (client, payment) = (
        Client::connect("memory://").await?,
        Arc::new(Semaphore::new(0)),
    );
    let (steps, lock) = (client.get_atomic_long("steps"), client.get_lock("lock"));
    let state = (steps.clone(), lock.clone(), payment.clone());
    let handler = move || async move {
        let (steps, lock, payment) = state;
        lock.run_to_end(steps.increment_and_get())
            .await
            .unwrap()
            .value
            .unwrap();
        payment.acquire().await.unwrap().forget();
        steps.increment_and_get().await.unwrap();
    };
    let routes = Router::new()
        .route("/", post(handler))
        .layer(DuplicateLayer::new(&client, LONG, named("mark"), refuse));
    let address =
        serve(routes.layer(LockLayer::new(&client, named("lock"), refuse).wait(BRIEF))).await;

    let buyer = tokio::spawn(async move { Connection::open(address).await.post("/", "ann").await });
    eventually!(steps.get().await? == 1);
    buyer.abort();
    let mut connection = Connection::open(address).await;
    assert_eq!(connection.post("/", "bob").await.0, 409);
    payment.add_permits(2);
    eventually!(steps.get().await? == 2 && !lock.is_locked().await?);
    assert_eq!(connection.post("/", "ann").await.0, 409);
    assert_eq!(
        (connection.post("/", "nobody").await.0, steps.get().await?),
        (200, 4)
    );
    Ok(())
}

#[tokio::test]
async fn a_lease_that_ends_stops_no_handler() -> Result<()> {
    let client = Client::connect("memory://").await?;
    let routes = Router::new().route("/", post(|| tokio::time::sleep(BRIEF * 2)));
    let address =
        serve(routes.layer(LockLayer::new(&client, named("lock"), refuse).lease(BRIEF))).await;
    assert_eq!(
        Connection::open(address).await.post("/", "ann").await.0,
        200
    );
    Ok(())
}

#[tokio::test]
async fn in_an_outage_no_request_passes() -> Result<()> {
    let config = Config::new("memory://")
        .response_timeout(BRIEF)
        .outage_timeout(Duration::ZERO);
    let client = Client::with_config(config).await?;
    let never = || post(async || StatusCode::OK);
    let routes = Router::new()
        .route(
            "/lock",
            never().layer(LockLayer::new(&client, named("a"), refuse)),
        )
        .route(
            "/once",
            never().layer(DuplicateLayer::new(&client, LONG, named("b"), refuse)),
        )
        .route(
            "/rate",
            never().layer(RateLimitLayer::new(&client, 1, LONG, named("c"), refuse)),
        );
    let mut connection = Connection::open(serve(routes).await).await;
    client.memory().unwrap().set_available(false);
    for path in ["/lock", "/once", "/rate"] {
        assert_eq!(soon(connection.post(path, "ann")).await.0, 503, "{path}");
    }
    Ok(())
}

#[tokio::test]
async fn a_lock_that_a_request_leaves_behind_does_not_stay_with_its_connection() -> Result<()> {
    let lock = Client::connect("memory://").await?.get_lock("lock");
    let taken = lock.clone();
    let routes = Router::new().route(
        "/",
        post(move || async move { taken.lock().await.unwrap() }),
    );
    let mut connection = Connection::open(serve(routes.layer(OwnerLayer)).await).await;
    assert_eq!(connection.post("/", "ann").await.0, 200);
    assert!(!lock.is_locked().await?);
    Ok(())
}
