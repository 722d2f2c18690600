//! Answers `/metrics` and `/healthz`. A slow or idle client costs one bounded slot and nothing else.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use http_body_util::Full;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use super::Metrics;
use crate::runtime;

const CONNECTIONS: usize = 16;
const DEADLINE: Duration = Duration::from_secs(5);

/// `Err` holds what has hung.
pub type Liveness = dyn Fn() -> Result<(), String> + Send + Sync;

/// Stops listening when dropped.
pub struct Server(JoinHandle<()>);

impl Server {
    pub fn start(address: SocketAddr, metrics: Arc<Metrics>, liveness: Arc<Liveness>) -> Result<Self> {
        let listener = runtime::handle().block_on(tokio::net::TcpListener::bind(address));
        let listener = listener.with_context(|| format!("cannot listen on {address} (`metrics.listen`)"))?;
        tracing::info!(address = %listener.local_addr()?, "serving /metrics and /healthz");
        Ok(Self(runtime::handle().spawn(async move {
            let slots = Arc::new(Semaphore::new(CONNECTIONS));
            while let Ok(slot) = slots.clone().acquire_owned().await {
                let Ok((socket, _)) = listener.accept().await else {
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                };
                let (metrics, liveness) = (metrics.clone(), liveness.clone());
                let service = hyper::service::service_fn(move |request| {
                    std::future::ready(Ok::<_, Infallible>(answer(
                        request.uri().path(),
                        &metrics,
                        &*liveness,
                    )))
                });
                tokio::spawn(async move {
                    let connection = http1::Builder::new()
                        .keep_alive(false)
                        .serve_connection(TokioIo::new(socket), service);
                    let _ = tokio::time::timeout(DEADLINE, connection).await;
                    drop(slot);
                });
            }
        })))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.abort();
        let _ = runtime::handle().block_on(&mut self.0);
    }
}

fn answer(path: &str, metrics: &Metrics, liveness: &Liveness) -> Response<Full<Bytes>> {
    let (status, body) = match path {
        "/metrics" => (StatusCode::OK, metrics.render()),
        "/healthz" => match liveness() {
            Ok(()) => (StatusCode::OK, "ok\n".to_owned()),
            Err(reason) => (StatusCode::SERVICE_UNAVAILABLE, reason + "\n"),
        },
        _ => (StatusCode::NOT_FOUND, "try /metrics or /healthz\n".to_owned()),
    };
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8"));
    response
}
