//! Layers for web services, in place of Java's annotations.
//!
//! Each of [`LockLayer`], [`DuplicateLayer`] and [`RateLimitLayer`] takes two functions. One gives the name for a request, or
//! `None` to let it pass. The other gives the response to a [`Refusal`].
//!
//! ```
//! use std::time::Duration;
//!
//! use axum::extract::Request;
//! use axum::http::StatusCode;
//! use axum::response::IntoResponse;
//! use ferrisson::tower::{LockLayer, Refusal};
//!
//! # async fn buy() {}
//! # #[tokio::main] async fn main() -> ferrisson::Result<()> {
//! # let client = ferrisson::Client::connect("memory://").await?;
//! let name = |request: &Request| Some(format!("buy:{}", request.uri().path()));
//! let refuse = |why: Refusal| StatusCode::from_u16(why.status_code()).unwrap().into_response();
//! let app: axum::Router = axum::Router::new()
//!     .route("/buy/{item}", axum::routing::post(buy))
//!     .layer(LockLayer::new(&client, name, refuse).wait(Duration::from_secs(3)));
//! # Ok(()) }
//! ```

mod guard;
mod layers;
mod owner;

pub use guard::{GuardService, Refusal};
pub use layers::{DuplicateLayer, LockLayer, RateLimitLayer};
pub use owner::{OwnerLayer, OwnerService};
