//! Macros that declare the structs into which API objects are decoded. Any field may be missing from the JSON.

/// Declares structs for the nested parts of an object, with fields in `camelCase`.
macro_rules! parts {
    ($($(#[$doc:meta])* $name:ident { $($fields:tt)* })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Default, PartialEq, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name { $($fields)* }
    )*};
}
pub(super) use parts;

/// Declares the struct of a whole object, with `apiVersion`, `kind` and `metadata` in addition to the given fields.
///
/// It also implements [`Resource`](crate::store::Resource), from the `keys` function and any methods after it.
macro_rules! resource {
    ($(#[$doc:meta])* $name:ident { $($fields:tt)* }, keys: $keys:expr $(, $($methods:tt)*)?) => {
        $crate::platform::macros::parts! {
            $(#[$doc])*
            $name {
                api_version: $crate::model::Text,
                kind: $crate::model::Text,
                pub metadata: $crate::store::Meta,
                $($fields)*
            }
        }

        impl $crate::store::Resource for $name {
            $crate::platform::identity!();

            fn keys(&self) -> Vec<$crate::store::Key> {
                let keys: fn(&Self) -> Vec<$crate::store::Key> = $keys;
                keys(self)
            }

            $($($methods)*)?
        }
    };
}
pub(super) use resource;
