//! Why a request failed, in words that are safe to show.

use std::error::Error;
use std::time::Duration;

use serde::Deserialize;

use crate::model::Text;
use crate::source::ApiError;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Trouble {
    /// The context is set up wrongly, or no connection came about.
    #[error("{0}")]
    Unsent(Text),
    #[error("login needed: {0}")]
    Login(Text),
    #[error("the server answered {code}: {message}")]
    Answered { code: u16, message: Text, retry_after: Option<Duration> },
    /// The connection broke, or carried something else than was asked for.
    #[error("{0}")]
    Broken(Text),
    #[error("no answer within {}s", .0.as_secs())]
    Silent(Duration),
    /// The server's cache answers, but a read that needs its storage does not.
    #[error("the API server answers only from its cache: its etcd gave no answer within {}s", .0.as_secs())]
    StorageSilent(Duration),
}

/// The body of a failure, and the object of a watch's error event.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Status {
    pub code: u16,
    pub message: String,
}

impl Trouble {
    pub fn answered(code: u16, message: &str, retry_after: Option<Duration>) -> Self {
        let usual = http::StatusCode::from_u16(code).ok().and_then(|status| status.canonical_reason());
        let message = match message {
            _ if code == 401 => "the credentials were refused; log in again",
            "" => usual.unwrap_or_default(),
            own => own,
        };
        Self::Answered { code, message: message.into(), retry_after }
    }

    /// The status code, if the server answered.
    pub fn code(&self) -> Option<u16> {
        if let Self::Answered { code, .. } = self { Some(*code) } else { None }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        if let Self::Answered { retry_after, .. } = self { *retry_after } else { None }
    }

    /// No request will succeed with these credentials.
    pub fn is_about_login(&self) -> bool {
        matches!(self, Self::Login(_) | Self::Answered { code: 401, .. })
    }
}

impl From<kube::Error> for Trouble {
    fn from(error: kube::Error) -> Self {
        const TOO_MANY_FILES: i32 = 24;
        let causes = || std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
        let is_out_of_files = causes()
            .filter_map(|cause| cause.downcast_ref::<std::io::Error>())
            .any(|cause| cause.raw_os_error() == Some(TOO_MANY_FILES));
        let is_unsent =
            causes().filter_map(|cause| cause.downcast_ref()).any(hyper_util::client::legacy::Error::is_connect);
        let cause = causes().last().map(ToString::to_string).unwrap_or_default();
        if is_out_of_files {
            Self::Unsent("too many open files: raise `ulimit -Hn`, or watch fewer contexts".into())
        } else if is_unsent && cause.contains("deadline") {
            Self::Unsent("cannot connect: timed out".into())
        } else if is_unsent {
            Self::Unsent(format!("cannot connect: {cause}").into())
        } else if cause.contains("close_notify") {
            Self::Broken("the connection was closed".into())
        } else {
            Self::Broken(format!("the connection broke: {cause}").into())
        }
    }
}

impl From<Trouble> for ApiError {
    fn from(trouble: Trouble) -> Self {
        match trouble {
            Trouble::Answered { code, message, .. } => Self::Answered { code, message },
            Trouble::Unsent(_) | Trouble::Login(_) => Self::NotSent(trouble.to_string().into()),
            Trouble::Broken(_) | Trouble::Silent(_) | Trouble::StorageSilent(_) => {
                Self::NoResponse(trouble.to_string().into())
            }
        }
    }
}
