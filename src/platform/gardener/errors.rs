//! Lists the error codes that Gardener does not retry, each with advice on how to fix it.

use super::objects::{LastError, Shoot};

pub struct NonRetryableError {
    pub code: &'static str,
    /// The short phrase by which clusters with this error are grouped.
    pub cause: &'static str,
    pub summary: &'static str,
    pub advice: &'static str,
}

const NON_RETRYABLE_ERRORS: &[NonRetryableError] = &[
    NonRetryableError {
        code: "ERR_INFRA_UNAUTHENTICATED",
        cause: "credentials",
        summary: "credentials rejected",
        advice: "Renew the cloud credentials that the Shoot is bound to, then retry.",
    },
    NonRetryableError {
        code: "ERR_INFRA_UNAUTHORIZED",
        cause: "credentials",
        summary: "credentials lack rights",
        advice: "Grant the cloud account the right that the error names, then retry.",
    },
    NonRetryableError {
        code: "ERR_INFRA_QUOTA_EXCEEDED",
        cause: "quota",
        summary: "quota exceeded",
        advice: "Raise the cloud quota, or lower the pool's size or surge, then retry.",
    },
    NonRetryableError {
        code: "ERR_INFRA_DEPENDENCIES",
        cause: "cloud dependencies",
        summary: "blocked by other cloud resources",
        advice: "Remove or fix the cloud resource that the error names, then retry.",
    },
    NonRetryableError {
        code: "ERR_CONFIGURATION_PROBLEM",
        cause: "configuration",
        summary: "bad configuration",
        advice: "Correct the setting that the error names. A change of the spec starts a run by itself.",
    },
    NonRetryableError {
        code: "ERR_PROBLEMATIC_WEBHOOK",
        cause: "webhook",
        summary: "blocked by a webhook",
        advice: "Keep the shoot's admission webhooks away from system objects, then retry.",
    },
];

fn find(code: &str) -> Option<&'static NonRetryableError> {
    NON_RETRYABLE_ERRORS.iter().find(|known| known.code == code)
}

impl Shoot {
    /// Whether the run only failed on a rate limit, which Gardener retries by itself after about ten minutes.
    pub fn is_throttled(&self) -> bool {
        let mut codes = self.status.last_errors.iter().flat_map(|error| &error.codes);
        self.is_failed()
            && codes.any(|code| code == "ERR_INFRA_RATE_LIMITS_EXCEEDED")
            && non_retryable_errors(self).is_empty()
    }

    /// During a new attempt the state is `Processing` again, and only `lastErrors` shows that an earlier one failed.
    pub fn is_retrying(&self) -> bool {
        self.is_busy() && (matches!(self.run_state(), "Error" | "Aborted") || !self.status.last_errors.is_empty())
    }
}

/// Returns the Shoot's non-retryable errors in their order, without duplicates.
pub fn non_retryable_errors(shoot: &Shoot) -> Vec<&'static NonRetryableError> {
    let mut found: Vec<&NonRetryableError> = Vec::new();
    for known in shoot.status.last_errors.iter().flat_map(|error| &error.codes).filter_map(|code| find(code)) {
        if found.iter().all(|earlier| earlier.code != known.code) {
            found.push(known);
        }
    }
    found
}

/// Returns the most important error with its codes. If there is none, returns the last operation's description.
pub fn latest_error(shoot: &Shoot) -> String {
    let errors = &shoot.status.last_errors;
    let is_final = |error: &&LastError| error.codes.iter().any(|code| find(code).is_some());
    match errors.iter().find(is_final).or(errors.first()) {
        Some(error) if error.codes.is_empty() => error.description.to_string(),
        Some(error) => format!("{} [{}]", error.description, error.codes.join(", ")),
        None => shoot.status.last_operation.description.to_string(),
    }
}
