//! A flash-sale endpoint.

use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use ferrisson::tower::OwnerLayer;
use ferrisson::{Client, Owner, Result};

const WAIT: Duration = Duration::from_secs(10);
/// Stands for a call to a payment service.
const PAYMENT: Duration = Duration::from_millis(20);

pub fn routes(client: Client) -> Router {
    Router::new()
        .route("/buy", post(buy))
        .route("/buy-or-stop", post(buy_or_stop))
        .layer(OwnerLayer)
        .with_state(client)
}

/// A client that hangs up stops this handler at its next `await`. The layer then releases the lock, but
/// an item may have left the stock with no order for it.
async fn buy_or_stop(State(client): State<Client>) -> StatusCode {
    let sold = sell_one(&client).await;
    sold.unwrap_or(StatusCode::SERVICE_UNAVAILABLE)
}

/// A task of its own runs to its end whatever the client does, as a Java thread would.
async fn buy(client: State<Client>) -> StatusCode {
    let sale = tokio::spawn(Owner::scope(buy_or_stop(client)));
    sale.await.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

/// An early return leaves the lock to the scope around it.
async fn sell_one(client: &Client) -> Result<StatusCode> {
    let (lock, stock) = (
        client.get_lock("web_shop:lock"),
        client.get_atomic_long("web_shop:stock"),
    );
    if !lock.try_lock_for(WAIT).await? {
        return Ok(StatusCode::TOO_MANY_REQUESTS);
    }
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
    lock.unlock().await?;
    Ok(StatusCode::CREATED)
}
