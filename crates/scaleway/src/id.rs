//! Regions, and the ids of regional objects.

use std::{fmt, str::FromStr};

use uuid::Uuid;

/// A name in the form of `fr-par`, which is the default. It is safe as a segment of a URL. A parse
/// error is worded for the user, and does not quote the text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Region(String);

impl Region {
    /// The regions known to offer Serverless Jobs. Others are let through, as regions get added.
    pub const KNOWN: [&str; 3] = ["fr-par", "nl-ams", "pl-waw"];

    /// Whether it is one of [`KNOWN`](Self::KNOWN).
    pub fn is_known(&self) -> bool {
        Self::KNOWN.contains(&self.0.as_str())
    }
}

impl Default for Region {
    fn default() -> Self {
        Self("fr-par".to_owned())
    }
}

impl FromStr for Region {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_lower_case = |part: &str| part.bytes().all(|byte| byte.is_ascii_lowercase());
        let is_valid = text.split_once('-').is_some_and(|(country, city)| {
            country.len() == 2
                && (3..=7).contains(&city.len())
                && is_lower_case(country)
                && is_lower_case(city)
        });
        if !is_valid {
            return Err(format!(
                "Expected a region such as {}: in lower case, and without a zone number.",
                Self::KNOWN.join(", ")
            ));
        }
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// `<region>/<uuid>`, or a bare UUID, which equals the same UUID in any region.
#[derive(Clone, Debug)]
pub struct Id {
    /// `None` for a bare UUID, whose region the caller chooses.
    pub region: Option<Region>,
    /// What the API knows the object by.
    pub uuid: Uuid,
}

impl Id {
    /// The id with its region, which displays as `<region>/<uuid>`.
    pub fn new(region: &Region, uuid: Uuid) -> Self {
        Self {
            region: Some(region.clone()),
            uuid,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        match text.split_once('/') {
            Some((region, uuid)) => Some(Self::new(&region.parse().ok()?, Self::parse_uuid(uuid)?)),
            None => Some(Self {
                region: None,
                uuid: Self::parse_uuid(text)?,
            }),
        }
    }

    /// Parses the hyphenated form only, in either letter case.
    pub fn parse_uuid(text: &str) -> Option<Uuid> {
        text.parse().ok().map(uuid::fmt::Hyphenated::into_uuid)
    }
}

impl PartialEq for Id {
    fn eq(&self, other: &Self) -> bool {
        self.uuid == other.uuid
            && (self.region.is_none() || other.region.is_none() || self.region == other.region)
    }
}

impl FromStr for Id {
    type Err = String;

    /// The error never quotes the text: a secret's value is easily given where its id belongs.
    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text).ok_or_else(|| {
            "Expected <region>/<uuid> or a bare UUID, such as \
             fr-par/11111111-2222-4333-8444-555555555555."
                .to_owned()
        })
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.region {
            Some(region) => write!(f, "{region}/{}", self.uuid),
            None => self.uuid.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_spelling_of_an_id_is_equal(region in "[a-z]{2}-[a-z]{3,7}", bits: u128) {
            let uuid = Uuid::from_u128(bits).to_string();
            let regional: Id = format!("{region}/{uuid}").parse().unwrap();
            prop_assert_eq!(regional.to_string(), format!("{region}/{uuid}"));
            prop_assert_eq!(&regional, &uuid.to_uppercase().parse().unwrap());
            prop_assert_ne!(&regional, &format!("zz-zzzzzzz/{uuid}").parse().unwrap());
        }

        #[test]
        fn nothing_that_could_leave_a_url_segment_parses(text in ".{0,20}[?#% .].{0,40}") {
            prop_assert!(text.parse::<Id>().is_err());
            prop_assert!(text.parse::<Region>().is_err());
        }
    }
}
