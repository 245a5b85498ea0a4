//! Declares the response of `/version`, which every API server gives to every user.

use super::macros::resource;
use crate::model::{Text, Time, Version};
use crate::store::{Key, Kind, Need, Read};

pub static SERVER_VERSION: Kind = Kind {
    need: Need::Detail,
    read: Read::Polled("/version"),
    per_file: true,
    purpose: "the version that the API server runs",
    ..Kind::of::<ServerVersion>("server-version", "", "ServerVersion", "version")
};

resource! {
    ServerVersion {
        pub git_version: Text,
        /// The higher version that an earlier poll got, and when a lower one followed it. Several servers answer in
        /// turn while a control plane is upgraded.
        #[serde(skip)]
        pub fell_from: Option<(Text, Time)>,
    },
    keys: |_| vec![Key::Cluster],
    fn carry_over(&mut self, older: &Self, now: Time) {
        let versions = Version::parse(&self.git_version).zip(Version::parse(&older.git_version));
        let has_fallen = versions.is_some_and(|(new, old)| new.core() < old.core());
        self.fell_from = if has_fallen { Some((older.git_version.clone(), now)) } else { older.fell_from.clone() };
    }
}
