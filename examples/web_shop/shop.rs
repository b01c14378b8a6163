//! A flash-sale endpoint behind a rate limit, a duplicate guard and a lock.

use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::post;
use ferrisson::tower::{DuplicateLayer, LockLayer, RateLimitLayer, Refusal};
use ferrisson::{Client, Result};

pub const LOCK: &str = "web_shop:lock";
pub const REQUESTS_A_MINUTE: u32 = 5;
const WAIT: Duration = Duration::from_secs(10);
/// For how long a buyer's second click counts as a repeat.
const REPEAT: Duration = Duration::from_secs(30);
/// Stands for a call to a payment service.
const PAYMENT: Duration = Duration::from_millis(20);

/// A request meets the last layer first.
pub fn routes(client: Client) -> Router {
    let lock = LockLayer::new(&client, |_: &Request| Some(LOCK.into()), refuse).wait(WAIT);
    let once = DuplicateLayer::new(&client, REPEAT, for_buyer("submit"), refuse);
    let rate = RateLimitLayer::new(
        &client,
        REQUESTS_A_MINUTE,
        Duration::from_secs(60),
        for_buyer("rate"),
        refuse,
    );
    Router::new()
        .route("/buy", post(buy))
        .layer(lock)
        .layer(once.give_back_if(|response| !response.status().is_success()))
        .layer(rate)
        .with_state(client)
}

/// A real shop would take the buyer from a session.
fn for_buyer(purpose: &'static str) -> impl Fn(&Request) -> Option<String> {
    move |request| {
        let buyer = request
            .headers()
            .get("x-buyer")
            .and_then(|it| it.to_str().ok());
        Some(format!("web_shop:{purpose}:{}", buyer.unwrap_or("guest")))
    }
}

fn refuse(why: Refusal) -> Response {
    let status = StatusCode::from_u16(why.status_code()).unwrap_or(StatusCode::SERVICE_UNAVAILABLE);
    (
        status,
        AppendHeaders(
            why.retry_after()
                .map(|seconds| (header::RETRY_AFTER, seconds)),
        ),
    )
        .into_response()
}

/// The layers run it to its end whatever the buyer does, so no item leaves the stock without an order.
async fn buy(State(client): State<Client>) -> StatusCode {
    sell_one(&client)
        .await
        .unwrap_or(StatusCode::SERVICE_UNAVAILABLE)
}

async fn sell_one(client: &Client) -> Result<StatusCode> {
    let stock = client.get_atomic_long("web_shop:stock");
    let left = stock.get().await?;
    if left <= 0 {
        return Ok(StatusCode::GONE);
    }
    stock.set(left - 1).await?;
    tokio::time::sleep(PAYMENT).await;
    client
        .get_atomic_long("web_shop:orders")
        .increment_and_get()
        .await?;
    Ok(StatusCode::CREATED)
}
