//! Reading a list whole, although its pages may shift, come short or be refused for their size.

use std::{
    collections::HashSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    ops::ControlFlow,
};

use http::StatusCode;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::{
    Client, Error, Result,
    answer::{self, Flaw},
    request::Request,
};

/// Tried in turn when a page size is refused.
const SMALLER_SIZES: [usize; 4] = [100, 50, 20, 10];
/// How often one reading of a list may go back a page.
const MOST_STEPS_BACK: usize = 200;
/// The fields that tell the entries of a list apart. The first that an entry has counts.
const IDENTIFIERS: [&str; 4] = ["id", "access_key", "revision", "name"];

/// One answer to a list request.
pub(crate) struct Page<T> {
    entries: Vec<Entry<T>>,
    total: Option<usize>,
}

struct Entry<T> {
    /// A hash of the value of one of the [`IDENTIFIERS`].
    id: Option<u64>,
    value: T,
}

/// What is remembered of a page once it has been read.
struct Bookmark {
    first: Option<u64>,
    total: Option<usize>,
    /// The number of entries up to the end of the page.
    position: usize,
}

impl Bookmark {
    fn repeats(&self, previous: &Self) -> bool {
        self.first == previous.first && self.total == previous.total
    }

    fn is_last(&self) -> bool {
        self.total.is_some_and(|total| self.position >= total)
    }
}

impl<T: DeserializeOwned> Page<T> {
    /// Decodes the page that follows `position` entries. Only a count can vouch for a list that is
    /// missing, and an empty page before the count is reached is no end.
    fn decode(body: &[u8], key: &str, position: usize) -> Result<Self, Flaw> {
        let Json::Object(mut body) = answer::parse(body)? else {
            return Err(Flaw::UnexpectedBody);
        };
        let total: Option<usize> =
            answer::decode_at("total_count", body.remove("total_count").into())?;
        let is_past_the_end = total.is_some_and(|total| position >= total);
        let listed = match body.remove(key).unwrap_or_default() {
            Json::Array(listed) => listed,
            Json::Null if is_past_the_end => Vec::new(),
            Json::Null => return Err(Flaw::Missing(key.to_owned())),
            _ => return Err(Flaw::Unexpected(key.to_owned())),
        };
        if listed.is_empty() && total.is_some() && !is_past_the_end {
            return Err(Flaw::EndsEarly(key.to_owned()));
        }

        let mut entries = Vec::new();
        for (index, entry) in listed.into_iter().enumerate() {
            let id = IDENTIFIERS
                .iter()
                .find_map(|field| entry.get(field))
                .map(|id| BuildHasherDefault::<DefaultHasher>::new().hash_one(id));
            let value = answer::decode_at(format_args!("{key}[{index}]"), entry)?;
            entries.push(Entry { id, value });
        }
        Ok(Self { entries, total })
    }

    /// Decodes a list that has no pages.
    pub(crate) fn decode_whole(body: &[u8], key: &str) -> Result<Vec<T>, Flaw> {
        let page = Self::decode(body, key, 0)?;
        if page.total.is_some_and(|total| page.entries.len() < total) {
            return Err(Flaw::EndsEarly(key.to_owned()));
        }
        Ok(page.entries.into_iter().map(|entry| entry.value).collect())
    }
}

/// Whether a smaller page might end the refusal: it is of a bad argument, and blames no other.
fn may_be_about_page_size(error: &Error) -> bool {
    error.refusal().is_some_and(|refusal| {
        let mut arguments = refusal
            .details
            .iter()
            .filter_map(|detail| detail.argument.as_deref());
        matches!(
            refusal.status,
            StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY
        ) && arguments.all(|name| name == "page_size")
    })
}

impl Client {
    /// Reads the list under `key`, and gives `visit` each page until it breaks or the list ends. No entry
    /// is given twice, and of each only eight bytes are kept.
    ///
    /// # Errors
    /// If the list cannot be read that far. It is never passed off as a shorter one.
    pub(crate) async fn scan<T: DeserializeOwned>(
        &self,
        request: Request,
        key: &str,
        page_size: usize,
        mut visit: impl FnMut(Vec<T>) -> ControlFlow<()>,
    ) -> Result<()> {
        let (mut page, page_size) = self.first_page(&request, key, page_size).await?;
        let mut seen = HashSet::new();
        let mut pages_before: Vec<Bookmark> = Vec::new();
        let mut steps_back = 0;
        loop {
            let previous = pages_before.last();
            if previous.is_some_and(|previous| page.total < previous.total) {
                // Entries were removed, so others may have slid onto the page before.
                steps_back += 1;
                if steps_back > MOST_STEPS_BACK {
                    return Err(self.unreadable(&request, Flaw::KeepsShifting(key.to_owned())));
                }
                pages_before.pop();
            } else {
                let Some(first) = page.entries.first() else {
                    return Ok(());
                };
                let bookmark = Bookmark {
                    first: first.id,
                    total: page.total,
                    position: previous.map_or(0, |previous| previous.position) + page.entries.len(),
                };
                if previous.is_some_and(|previous| bookmark.repeats(previous)) {
                    return Err(self.unreadable(&request, Flaw::NotPaged(key.to_owned())));
                }
                let mut new = Vec::new();
                for entry in page.entries {
                    if entry.id.is_none_or(|id| seen.insert(id)) {
                        new.push(entry.value);
                    }
                }
                if visit(new).is_break() || bookmark.is_last() {
                    return Ok(());
                }
                pages_before.push(bookmark);
            }
            page = self.page(&request, key, page_size, &pages_before).await?;
        }
    }

    /// The first page of the list under `key`, and whether its count says that there is no other.
    pub(crate) async fn first_entries<T: DeserializeOwned>(
        &self,
        request: &Request,
        key: &str,
        most: usize,
    ) -> Result<(Vec<T>, bool)> {
        let (Page { entries, total }, _) = self.first_page(request, key, most).await?;
        let is_whole = total == Some(entries.len());
        Ok((
            entries.into_iter().map(|entry| entry.value).collect(),
            is_whole,
        ))
    }

    pub(crate) async fn list_all<T: DeserializeOwned>(
        &self,
        request: Request,
        key: &str,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        let keep = |page| {
            all.extend(page);
            ControlFlow::Continue(())
        };
        self.scan(request, key, usize::MAX, keep).await?;
        Ok(all)
    }

    /// Reads a whole list that can be ordered by time, and gives it oldest first.
    ///
    /// It is asked for newest first. The other way, an entry that is made while another is deleted
    /// would leave the count as it was, and hide that the pages have moved.
    pub(crate) async fn list_by_age<T: DeserializeOwned>(
        &self,
        request: Request,
        key: &str,
    ) -> Result<Vec<T>> {
        let mut all = self
            .list_all(request.query("order_by", "created_at_desc"), key)
            .await?;
        all.reverse();
        Ok(all)
    }

    /// The first page, and the size up to `wanted` that the product accepted for it.
    async fn first_page<T: DeserializeOwned>(
        &self,
        request: &Request,
        key: &str,
        wanted: usize,
    ) -> Result<(Page<T>, usize)> {
        let size = wanted.clamp(1, self.largest_page(request.product));
        let refusal = match self.page(request, key, size, &[]).await {
            Err(error) if may_be_about_page_size(&error) => error,
            answered => return Ok((answered?, size)),
        };
        for smaller in SMALLER_SIZES.into_iter().filter(|&smaller| smaller < size) {
            match self.page(request, key, smaller, &[]).await {
                Err(error) if may_be_about_page_size(&error) => {}
                answered => {
                    let page = answered?;
                    self.lower_largest_page(request.product, smaller);
                    return Ok((page, smaller));
                }
            }
        }
        Err(refusal)
    }

    async fn page<T: DeserializeOwned>(
        &self,
        request: &Request,
        key: &str,
        size: usize,
        pages_before: &[Bookmark],
    ) -> Result<Page<T>> {
        let request = request
            .clone()
            .query("page", pages_before.len() + 1)
            .query("page_size", size);
        let position = pages_before.last().map_or(0, |previous| previous.position);
        self.send_decoding(request, |body| Page::decode(body, key, position))
            .await
    }
}
