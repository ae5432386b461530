//! A query string.

use url::form_urlencoded;
use uuid::Uuid;

use super::{ApiError, Result, check};

/// A key with an empty value counts as left out.
pub struct Query(Vec<(String, String)>);

impl Query {
    pub fn parse(query: &str) -> Self {
        let pairs = form_urlencoded::parse(query.as_bytes()).into_owned();
        Self(pairs.filter(|(_, value)| !value.is_empty()).collect())
    }

    pub fn all<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        let pairs = self.0.iter().filter(move |(name, _)| name == key);
        pairs.map(|(_, value)| value.as_str())
    }

    pub fn text<'a>(&'a self, key: &'a str) -> Option<&'a str> {
        self.all(key).last()
    }

    pub fn id(&self, key: &str) -> Result<Option<Uuid>> {
        self.text(key).map(|id| check::id(key, id)).transpose()
    }

    pub fn required_id(&self, key: &str) -> Result<Uuid> {
        check::id(key, self.text(key).unwrap_or_default())
    }

    pub fn number(&self, key: &str) -> Result<Option<u32>> {
        let number = self.text(key).map(str::parse).transpose();
        number.map_err(|_| ApiError::format(key, "must be a whole number"))
    }

    /// Go's clients write `false`, and Python's `False`.
    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        let flag = self.text(key).map(|text| text.to_lowercase().parse());
        let flag = flag.transpose();
        flag.map_err(|_| ApiError::format(key, "must be true or false"))
    }

    /// The values of an enum filter, without `unknown_*`, which stands for no filter.
    pub fn filter(&self, key: &str, allowed: &[&'static str]) -> Result<Filter> {
        let values = self.all(key).filter(|value| !value.starts_with("unknown_"));
        let values = values.map(|value| check::one_of(key, value, allowed));
        Ok(Filter(values.collect::<Result<_>>()?))
    }
}

/// The enum values that a list is narrowed to. With none, everything passes.
pub struct Filter(Vec<&'static str>);

impl Filter {
    pub fn admits(&self, value: &str) -> bool {
        self.0.is_empty() || self.0.contains(&value)
    }
}
