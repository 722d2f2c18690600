//! The HDFS client, under deadlines and without leaks.
//!
//! The library can hang, panic, keep a dead connection, and leave tasks and sockets behind a writer.
//! So each client runs on a runtime of its own. After trouble the session is retired: new calls get a
//! new one, and when the last open file lets go of the old, its runtime takes everything down with it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use hdfs_native::{Client, HdfsError};
use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::OnceCell;

use super::cluster::Cluster;
use super::explain::{explain, is_failed_login};
use crate::{retry, runtime};

pub struct Sessions {
    pub cluster: Cluster,
    current: Mutex<Option<Arc<Session>>>,
    /// Sessions that ended at a deadline. Each moves the next on by one NameNode, past one that hangs.
    timeouts: AtomicUsize,
}

pub struct Session {
    /// `None` only while being dropped.
    runtime: Option<Runtime>,
    client: Arc<OnceCell<Client>>,
    first_namenode: usize,
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// A call to the library that owns all it needs.
pub trait Call<T>: Future<Output = hdfs_native::Result<T>> + Send + 'static {}
impl<T, F: Future<Output = hdfs_native::Result<T>> + Send + 'static> Call<T> for F {}

impl Sessions {
    pub fn new(cluster: Cluster) -> Self {
        Self { cluster, current: Mutex::default(), timeouts: AtomicUsize::new(0) }
    }

    pub fn current(&self) -> Result<Arc<Session>> {
        let mut current = self.current.lock();
        if let Some(session) = &*current {
            return Ok(session.clone());
        }
        // At debug level the library logs block tokens and encryption keys.
        log::set_max_level(log::max_level().min(log::LevelFilter::Info));
        let runtime = Builder::new_multi_thread().worker_threads(1).thread_name("hdfs").enable_all().build();
        let session = Session {
            runtime: Some(runtime.context("cannot start the HDFS client")?),
            client: Arc::default(),
            first_namenode: self.timeouts.load(Ordering::Relaxed),
        };
        Ok(current.insert(Arc::new(session)).clone())
    }

    /// Says whether `session` was still the current one.
    pub fn retire(&self, session: &Arc<Session>) -> bool {
        self.current.lock().take_if(|current| Arc::ptr_eq(current, session)).is_some()
    }

    /// A repeatable call on `path`. `None` means that there is no such path.
    pub fn repeat<T: Send + 'static, F: Call<T>>(
        &self,
        path: &str,
        call: impl Fn(Client, String) -> F,
    ) -> Result<Option<T>> {
        retry::briefly(|| {
            let session = self.current()?;
            self.run(&session, found(call(self.client(&session)?, path.into())))
        })
    }

    pub fn client(&self, session: &Arc<Session>) -> Result<Client> {
        if let Some(client) = session.client.get() {
            return Ok(client.clone());
        }
        // Building may ask DNS or the KDC, so it too needs the deadline.
        let (cell, builder) = (session.client.clone(), self.cluster.client(session.first_namenode));
        self.run(session, async move {
            let builder = builder.with_io_runtime(tokio::runtime::Handle::current());
            cell.get_or_try_init(|| builder.build_async()).await.cloned()
        })
    }

    pub fn run<T: Send + 'static>(&self, session: &Arc<Session>, call: impl Call<T>) -> Result<T> {
        self.run_within(self.cluster.timeout, session, call)
    }

    /// The call runs on the session's thread, so neither blocking nor a panic in it reaches the caller.
    pub fn run_within<T: Send + 'static>(
        &self,
        deadline: Duration,
        session: &Arc<Session>,
        call: impl Call<T>,
    ) -> Result<T> {
        let mut task = session.runtime.as_ref().context("the HDFS client has stopped")?.spawn(call);
        match runtime::call(deadline, async { Ok((&mut task).await) }) {
            Ok(Ok(Ok(result))) => Ok(result),
            Ok(Ok(Err(error))) => {
                // A ticket for a key that the NameNode has replaced would be offered until it expired.
                if is_failed_login(&error) {
                    self.cluster.login.forget_tickets();
                }
                Err(explain(error, &self.cluster))
            }
            Ok(Err(panic)) => {
                self.retire(session);
                Err(panic).context("the HDFS client failed")
            }
            Err(late) => {
                task.abort();
                if self.retire(session) {
                    self.timeouts.fetch_add(1, Ordering::Relaxed);
                }
                bail!("{late}; check the NameNode and DataNodes, and that the URL names the RPC port")
            }
        }
    }
}

pub async fn found<T>(call: impl Call<T>) -> hdfs_native::Result<Option<T>> {
    match call.await {
        Err(HdfsError::FileNotFound(_)) => Ok(None),
        other => other.map(Some),
    }
}
