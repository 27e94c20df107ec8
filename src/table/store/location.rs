//! Where a table is, and how to reach it.

use std::collections::HashMap;
use std::fmt;

use crate::table::session::Session;
use crate::{Error, Result};

/// A path or an object store URI, with its storage options. It prints without credentials.
#[derive(Clone, PartialEq, Eq)]
pub struct Location {
    uri: String,
    storage_options: HashMap<String, String>,
    session: Session,
}

impl Location {
    /// A local path, or an `s3://`, `gs://` or `az://` URI.
    pub fn new(uri: impl Into<String>) -> Self {
        Self {
            uri: uri.into(),
            storage_options: HashMap::new(),
            session: Session::global().clone(),
        }
    }

    /// Sets Lance's options for the object store, such as `aws_region`.
    pub fn with_storage_options(mut self, storage_options: HashMap<String, String>) -> Self {
        self.storage_options = storage_options;
        self
    }

    /// Has the table use `session`, and not [the default one](Session::global).
    pub fn with_session(mut self, session: &Session) -> Self {
        self.session = session.clone();
        self
    }

    pub(crate) fn session(&self) -> &Session {
        &self.session
    }

    /// The path or URI, as given.
    pub fn uri(&self) -> &str {
        &self.uri
    }

    /// The options for the object store.
    pub fn storage_options(&self) -> &HashMap<String, String> {
        &self.storage_options
    }

    /// The same location, independent of the working directory.
    pub(crate) fn absolute(&self) -> Result<Self> {
        if self.uri.contains("://") {
            return Ok(self.clone());
        }
        let in_home = self.uri.strip_prefix("~/").zip(std::env::home_dir());
        let path = in_home.map_or_else(|| (&self.uri).into(), |(rest, home)| home.join(rest));
        let path = std::path::absolute(path).map_err(|error| {
            Error::InvalidArgument(format!("'{self}' is no path for a table: {error}"))
        })?;
        Ok(Self {
            uri: path.to_string_lossy().into_owned(),
            ..self.clone()
        })
    }

    /// The password and the query of the URI, either of which can be a credential.
    fn private_parts(&self) -> impl Iterator<Item = &str> {
        let rest = self.uri.split_once("://").map_or("", |(_, rest)| rest);
        let user = rest.rsplit_once('@').map(|(user, _)| user);
        let password = user.and_then(|user| user.split_once(':'));
        let password = password.filter(|(name, _)| !name.contains('/'));
        let parts = [password, rest.split_once('?')].into_iter().flatten();
        parts.map(|(_, part)| part).filter(|part| !part.is_empty())
    }

    /// Blanks out this location's credentials in a message from a storage client.
    pub(crate) fn redact(&self, message: &str) -> String {
        const SECRET: [&str; 6] = ["key", "secret", "token", "sas", "password", "credential"];
        let is_secret = |name: &str| SECRET.iter().any(|word| name.to_lowercase().contains(word));
        let options = self.storage_options.iter();
        let secrets = options.filter_map(|(name, value)| is_secret(name).then_some(value.as_str()));
        let mut message = message.to_string();
        for secret in secrets.chain(self.private_parts()).filter(|s| s.len() > 3) {
            message = message.replace(secret, "***");
        }
        // Azure's client puts a signature in the URLs that it reports, encoded its own way.
        let mut pieces = message.split("sig=");
        let start = pieces.next().unwrap_or_default().to_string();
        pieces.fold(start, |done, piece| {
            let end = piece.find(['&', ' ', ')', '"']).unwrap_or(piece.len());
            done + "sig=***" + &piece[end..]
        })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.private_parts();
        f.write_str(&parts.fold(self.uri.clone(), |uri, part| uri.replace(part, "***")))
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Location({:?})", self.to_string())
    }
}

impl From<&str> for Location {
    fn from(uri: &str) -> Self {
        Self::new(uri)
    }
}

impl From<String> for Location {
    fn from(uri: String) -> Self {
        Self::new(uri)
    }
}

impl From<&Location> for Location {
    fn from(location: &Location) -> Self {
        location.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_do_not_print() {
        let options = HashMap::from([
            ("aws_secret_access_key".into(), "hunter2".into()),
            ("aws_region".into(), "eu-west-1".into()),
        ]);
        let location = Location::new("s3://me:pass/word@bucket/t?sig=abc");
        let location = location.with_storage_options(options);
        assert_eq!(location.to_string(), "s3://me:***@bucket/t?***");
        assert!(!format!("{location:?}").contains("hunter2"));
        assert_eq!(
            location.redact("hunter2 in eu-west-1 (http://h/?a=1&sig=x%2By&b=2)"),
            "*** in eu-west-1 (http://h/?a=1&sig=***&b=2)"
        );
        assert_eq!(Location::new("a:b@c?.lance").to_string(), "a:b@c?.lance");
    }
}
