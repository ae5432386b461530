//! The order and the pages of a list.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::Reading;
use crate::cloud::Cloud;
use crate::wire::{Answer, ApiError, Query, Result, check};

/// The page sizes of a product.
#[derive(Clone, Copy)]
pub enum PageSizes {
    /// 20 by default, and a request for more than this is refused.
    UpTo(u32),
    /// This many by default, and a request for more silently gets this many.
    CutTo(u32),
}

impl PageSizes {
    fn under_readings(self, cloud: &Cloud) -> Self {
        match self {
            _ if cloud.reads(Reading::ShortPages) => Self::CutTo(2),
            Self::UpTo(_) if cloud.reads(Reading::SmallPages) => Self::UpTo(100),
            Self::CutTo(_) if cloud.reads(Reading::SmallPages) => Self::UpTo(20),
            _ => self,
        }
    }
}

/// The `page`, `page_size` and `order_by` of a request.
pub struct Listing {
    /// The field to sort by, which is up to the caller, as only it knows its items.
    pub order_by: &'static str,
    descending: bool,
    page: usize,
    size: usize,
    /// What was made later is not listed yet.
    horizon: Timestamp,
    /// How many entries others have added before this page since the last, or taken away.
    shift: isize,
}

impl Listing {
    /// `fields` are what the list can be ordered by, the default first.
    pub fn of(
        cloud: &Cloud,
        query: &Query,
        sizes: PageSizes,
        fields: &[&'static str],
    ) -> Result<Self> {
        let page = query.number("page")?.unwrap_or(1);
        check::range("page", page, 1..=u32::MAX)?;
        let asked = query.number("page_size")?;
        let (size, largest) = match sizes.under_readings(cloud) {
            PageSizes::UpTo(largest) => (asked.unwrap_or(20), largest),
            PageSizes::CutTo(largest) => (asked.unwrap_or(largest).min(largest), largest),
        };
        check::range("page_size", size, 1..=largest)?;

        let order = query.text("order_by").map(|order| order.rsplit_once('_'));
        let (order_by, descending) = match order {
            None => (fields.first().copied().unwrap_or_default(), false),
            Some(Some((field, direction @ ("asc" | "desc")))) => (
                check::one_of("order_by", field, fields)?,
                direction == "desc",
            ),
            Some(_) => return Err(ApiError::format("order_by", "must end in _asc or _desc")),
        };
        let mut shift = 0;
        if page > 1 && cloud.reads(Reading::ShiftingLists) {
            let shifts = [-1, 0, 0, 0, 0, 1];
            shift = cloud.dice.borrow_mut().choice(shifts).unwrap_or(0);
        }
        Ok(Self {
            order_by,
            descending,
            page: page as usize,
            size: size as usize,
            horizon: cloud.horizon(Reading::LaggingLists),
            shift,
        })
    }

    /// Whether an object that was made at this time has reached the list.
    pub fn shows(&self, created_at: Timestamp) -> bool {
        created_at <= self.horizon
    }

    /// Answers with one page of `items`, which come in ascending order.
    pub fn answer<T>(&self, key: &str, mut items: Vec<T>, json: impl Fn(&T) -> Value) -> Answer {
        if self.descending {
            items.reverse();
        }
        let skipped = (self.page - 1).saturating_mul(self.size);
        let skipped = skipped.saturating_add_signed(-self.shift);
        let page: Value = items
            .iter()
            .skip(skipped)
            .take(self.size)
            .map(json)
            .collect();
        let mut body = json!({ "total_count": items.len().saturating_add_signed(self.shift) });
        body[key] = page;
        Answer::ok(body)
    }
}
