//! An owner for each request.

use std::pin::Pin;
use std::task::{Context, Poll};

use tower_layer::Layer;
use tower_service::Service;

use crate::Owner;

/// Runs each request in an [`Owner::scope`]. What it still holds without a lease is released when it ends or
/// is dropped.
///
/// One task serves all the requests of a connection. So without it their plain calls would share an owner, and a lock
/// that one of them leaves behind would be renewed for ever.
#[derive(Clone, Copy, Debug, Default)]
pub struct OwnerLayer;

impl<S> Layer<S> for OwnerLayer {
    type Service = OwnerService<S>;

    fn layer(&self, inner: S) -> OwnerService<S> {
        OwnerService(inner)
    }
}

/// The service of an [`OwnerLayer`].
#[derive(Clone, Debug)]
pub struct OwnerService<S>(S);

impl<S, Request> Service<Request> for OwnerService<S>
where
    S: Service<Request, Response: Send, Error: Send, Future: Send + 'static>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<S::Response, S::Error>> + Send>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        Box::pin(Owner::scope(self.0.call(request)))
    }
}
