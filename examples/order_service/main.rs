//! An order service with Java's default codec: `cargo run --example order_service [-- URL]`.
//!
//! `catalog.rs` has the Bloom filter and the cache, and `orders.rs` the delayed queue. This file plays the customers.

mod catalog;
mod database;
mod orders;

use std::process::ExitCode;

use catalog::Catalog;
use database::{Database, State};
use ferrisson::Client;
use futures_util::future::try_join_all;
use harness::example::{Backend, Result, exit_code};
use orders::{Orders, TIME_TO_PAY};

const CUSTOMERS: usize = 50;

#[tokio::main]
async fn main() -> ExitCode {
    exit_code(run().await)
}

async fn run() -> Result<()> {
    let backend = Backend::choose(std::env::args().skip(1).collect())?;
    let client = backend.connect().await?;
    // An earlier run on the same server has left its cache.
    client
        .get_keys()
        .delete_by_pattern("order_service:product:*")
        .await?;
    let database = Database::default();
    browse(&client, &database).await?;
    buy(&client, &database).await?;
    client.shutdown().await;
    Ok(())
}

async fn browse(client: &Client, database: &Database) -> Result<()> {
    let catalog = Catalog::open(client, database, &[1, 2]).await?;
    println!("\n{CUSTOMERS} customers at once ask for each product.");
    for (id, story, product, expected_queries) in [
        (1, "is not cached yet", Some("green tea"), 1),
        (1, "is cached now", Some("green tea"), 0),
        (2, "was deleted, which the filter cannot know", None, 1),
        (3, "never existed, as the filter knows", None, 0),
    ] {
        let answers = try_join_all((0..CUSTOMERS).map(|_| catalog.product(id))).await?;
        let queries = database.take_product_queries();
        let answer = answers[0].as_deref().unwrap_or("not found");
        println!("Product {id} {story}: {answer}. Database queries: {queries}.");
        if queries != expected_queries || answers.iter().any(|it| it.as_deref() != product) {
            return Err(format!("expected {product:?}, and {expected_queries} queries").into());
        }
    }
    Ok(())
}

async fn buy(client: &Client, database: &Database) -> Result<()> {
    let orders = Orders::open(client, database);
    let (prompt, forgetful, last_moment) = (101, 102, 103);
    println!("\nThree orders are placed, with {TIME_TO_PAY:?} to pay.");
    try_join_all([prompt, forgetful, last_moment].map(|it| orders.place(it))).await?;
    if orders.pay(prompt).await? {
        println!("Order {prompt} is paid at once.");
    }
    for _ in 0..3 {
        let order = orders.next_due().await?;
        let (cancelled, paid) = if order == last_moment {
            println!("Order {order} is due, and its payment arrives at the same moment.");
            tokio::try_join!(orders.cancel(order), orders.pay(order))?
        } else {
            (orders.cancel(order).await?, order == prompt)
        };
        let (state, outcome) = match paid {
            true => (State::Paid, "stays, since it is paid"),
            false => (State::Cancelled, "is cancelled unpaid"),
        };
        if cancelled == paid || database.state(order).await != Some(state) {
            return Err(
                format!("order {order}: paid is {paid}, and cancelled is {cancelled}").into(),
            );
        }
        println!("Order {order} {outcome}.");
    }
    Ok(())
}
