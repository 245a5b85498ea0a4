//! Why a request failed. Every message is safe to show and to log.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;

use crate::model::Text;
use crate::source::ApiError;

pub type Result<T, E = RequestError> = std::result::Result<T, E>;

/// The variants about credentials, and `InvalidResponse`, drop their source because it can quote a secret.
#[derive(Clone, Debug, thiserror::Error)]
pub enum RequestError {
    /// The context is misconfigured, or its OIDC issuer is unavailable.
    #[error("{0}")]
    NotSent(Text),
    #[error("login needed: {0}")]
    Login(Text),
    #[error("too many open files: raise `ulimit -Hn`, or watch fewer contexts")]
    TooManyFiles(#[source] Arc<kube::Error>),
    #[error("cannot connect: timed out")]
    ConnectTimeout(#[source] Arc<kube::Error>),
    #[error("cannot connect: {}", root_cause(.0))]
    Connect(#[source] Arc<kube::Error>),
    #[error("the connection was closed")]
    Closed(#[source] Arc<kube::Error>),
    #[error("the connection broke: {}", root_cause(.0))]
    Transport(#[source] Arc<kube::Error>),
    #[error("the server answered {}: {}", .0.code, .0.message)]
    Status(Status),
    #[error("the answer is cut off, or is not from a Kubernetes API server")]
    InvalidResponse,
    #[error("the watch ended early")]
    WatchEndedEarly,
    #[error("this program was asleep")]
    Suspended,
    #[error("no answer within {}s", .0.as_secs())]
    Timeout(Duration),
    #[error("the API server answers only from its cache: its etcd gave no answer within {}s", .0.as_secs())]
    StorageTimeout(Duration),
}

/// The body of an error response, or the object of a watch's `ERROR` event.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Status {
    pub code: u16,
    pub message: String,
    pub details: serde_json::Value,
    /// This comes from the `Retry-After` header.
    #[serde(skip)]
    pub retry_after: Option<Duration>,
}

impl RequestError {
    /// Returns the HTTP status code, if the server answered.
    pub fn code(&self) -> Option<u16> {
        if let Self::Status(status) = self { Some(status.code) } else { None }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        if let Self::Status(status) = self { status.retry_after } else { None }
    }

    /// Returns whether every request will fail until there are new credentials.
    pub fn needs_login(&self) -> bool {
        matches!(self, Self::Login(_) | Self::Status(Status { code: 401, .. }))
    }
}

fn causes(error: &kube::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(Some(error as &dyn Error), |&error| error.source())
}

fn root_cause(error: &kube::Error) -> String {
    causes(error).last().map(ToString::to_string).unwrap_or_default()
}

impl From<kube::Error> for RequestError {
    fn from(error: kube::Error) -> Self {
        const EMFILE: i32 = 24;
        let is_connect =
            causes(&error).filter_map(|cause| cause.downcast_ref()).any(hyper_util::client::legacy::Error::is_connect);
        let variant = match causes(&error).filter_map(|cause| cause.downcast_ref::<io::Error>()).last() {
            Some(cause) if cause.raw_os_error() == Some(EMFILE) => Self::TooManyFiles,
            Some(cause) if is_connect && cause.kind() == io::ErrorKind::TimedOut => Self::ConnectTimeout,
            _ if is_connect => Self::Connect,
            Some(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => Self::Closed,
            _ => Self::Transport,
        };
        variant(Arc::new(error))
    }
}

impl From<RequestError> for ApiError {
    fn from(error: RequestError) -> Self {
        use RequestError::{Connect, ConnectTimeout, Login, NotSent, TooManyFiles};
        let text = error.to_string().into();
        match error {
            RequestError::Status(Status { code, message, .. }) => Self::Answered { code, message: message.into() },
            NotSent(_) | Login(_) | TooManyFiles(_) | ConnectTimeout(_) | Connect(_) => Self::NotSent(text),
            _ => Self::NoResponse(text),
        }
    }
}
