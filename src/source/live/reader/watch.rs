//! One short watch. It went well only if the server ended it, and on time.

use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::{News, Reader, SLACK};
use crate::model::Text;
use crate::source::live::health::Phase;
use crate::source::live::transfer::{Call, MOST_BYTES, escaped, garbled};
use crate::source::live::trouble::{Status, Trouble};
use crate::store::{Event, ObjectId};

#[derive(Deserialize)]
struct Notice<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Header {
    metadata: Identity,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Identity {
    name: Text,
    namespace: Text,
    resource_version: String,
}

impl Reader {
    pub(super) async fn watch(&mut self, announce: bool) -> Result<(), Trouble> {
        let (link, period) = (std::sync::Arc::clone(&self.link), self.period());
        let path = format!(
            "{}watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
            self.target.query(&self.target.list_key.namespace),
            period.as_secs(),
            escaped(&self.version),
        );
        let (accept, asked) = (self.accept("PartialObjectMetadata"), Instant::now());
        let call = Call { accept: &accept, patience: period + SLACK, max_throttle: SLACK, ..Call::get(&path) };
        // Waiting for a credential plugin is time unwatched too.
        let mut transfer =
            tokio::time::timeout(period + SLACK * 2, call.send(&link)).await.map_err(|_| Trouble::Silent(period))??;
        let end = Instant::now() + period;
        link.hear();
        if announce {
            self.enter(Phase::Current).await;
        }
        let mut unread = Vec::new();
        // A backlog may take past the end to drain, as long as it keeps coming.
        while let Some(piece) = transfer.next(end.saturating_duration_since(Instant::now()) + SLACK).await? {
            link.hear();
            let Some(last) = piece.iter().rposition(|byte| *byte == b'\n') else {
                unread.extend_from_slice(&piece);
                if unread.len() > MOST_BYTES {
                    return Err(garbled());
                }
                continue;
            };
            unread.extend_from_slice(&piece[..last]);
            let mut events = Vec::new();
            let mut lines = serde_json::Deserializer::from_slice(&unread).into_iter::<Notice>();
            let outcome = lines.try_for_each(|notice| self.take(&notice.map_err(|_| garbled())?, &mut events));
            if !events.is_empty() {
                self.line.tell(News::Events(events)).await;
            }
            outcome?;
            unread = piece[last + 1..].to_vec();
        }
        // A server that is killed can look like one that ends the watch, and what comes up next may be another cluster.
        if !unread.is_empty() || asked.elapsed() < period.mul_f32(0.9) {
            return Err(Trouble::Broken("the watch ended early".into()));
        }
        link.hear();
        self.line.tell(News::Reached(self.version.clone())).await;
        Ok(())
    }

    fn take(&mut self, notice: &Notice, events: &mut Vec<Event>) -> Result<(), Trouble> {
        let json = notice.object.get();
        if notice.r#type == "ERROR" {
            let Status { code, message } = serde_json::from_str(json).map_err(|_| garbled())?;
            return Err(Trouble::answered(code, &self.link.redact(&message), None));
        }
        let Header { metadata } = serde_json::from_str(json).map_err(|_| garbled())?;
        let Identity { name, namespace, resource_version } = metadata;
        self.version = resource_version;
        let object = match notice.r#type {
            "ADDED" | "MODIFIED" => self.decode(json.as_bytes()),
            "DELETED" => None,
            _ => return Ok(()),
        };
        let list_key = self.target.list_key.clone();
        // An object that no rule would ask for any more is as good as gone.
        events.push(match object {
            Some(object) => Event::Apply(list_key, object),
            None => Event::Delete(list_key, ObjectId { path: Text::default(), namespace, name }),
        });
        Ok(())
    }
}
