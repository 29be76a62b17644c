//! Freezes. Unlike other settings, those of every policy that selects an instance count.

use std::ops::Range;

use jiff::{
    Timestamp,
    civil::Time,
    fmt::temporal::{Pieces, PiecesOffset},
    tz::TimeZone,
};

use super::{Policy, Settings, window};
use crate::model::{FieldError, Freeze, Frozen, MAX_FREEZES, holds_variable};

/// An instance's freezes, parsed, the earliest first.
#[derive(Default)]
pub struct Freezes<'a>(Vec<Period<'a>>);

struct Period<'a> {
    times: Range<Timestamp>,
    policy: &'a str,
    reason: Option<&'a str>,
}

/// What a day without a time stands for.
#[derive(Clone, Copy)]
enum Edge {
    StartOfDay,
    EndOfDay,
}

impl<'a> Freezes<'a> {
    /// The error has the policy's name.
    pub fn of(settings: &Settings<'a>) -> Result<Self, (&'a str, FieldError)> {
        let all = settings.policies().iter().flat_map(|policy| {
            periods(policy).map(|period| period.map_err(|error| (policy.name.as_str(), error)))
        });
        let mut all = all.collect::<Result<Vec<_>, _>>()?;
        all.sort_by_key(|period| period.times.start);
        Ok(Self(all))
    }

    /// One for each freeze that cannot be used.
    pub fn errors(policy: &Policy) -> Vec<FieldError> {
        if policy.freezes().len() > MAX_FREEZES {
            return vec![FieldError::new(
                "spec.rollout.freezes",
                format!("has more than {MAX_FREEZES} entries"),
            )];
        }
        let is_known = |freeze: &Freeze| {
            ![&freeze.from, &freeze.until]
                .into_iter()
                .chain(&freeze.time_zone)
                .any(|text| holds_variable(text))
        };
        let known = periods(policy).zip(policy.freezes()).filter(|(_, freeze)| is_known(freeze));
        known.filter_map(|(period, _)| period.err()).collect()
    }

    pub fn any_ends_after(policy: &Policy, time: Timestamp) -> bool {
        periods(policy).flatten().any(|period| period.times.end > time)
    }

    pub fn at(&self, time: Timestamp) -> Option<Frozen> {
        let current = self.0.iter().find(|period| period.times.contains(&time))?;
        let extend = |end, period: &Period| if period.times.contains(&end) { period.times.end } else { end };
        Some(Frozen {
            until: self.0.iter().fold(time, extend),
            policy: current.policy.to_owned(),
            reason: current.reason.map(str::to_owned),
        })
    }

    /// The first moment at which a window is open and nothing is frozen. `None` if that is now.
    pub fn next_chance(&self, windows: &window::Schedule, now: Timestamp) -> Option<Timestamp> {
        let mut time = now;
        // Each round leaves a freeze behind.
        loop {
            time = windows.next_opening(time).unwrap_or(time);
            match self.at(time) {
                Some(frozen) => time = frozen.until,
                None => return (time > now).then_some(time),
            }
        }
    }
}

fn periods(policy: &Policy) -> impl Iterator<Item = Result<Period<'_>, FieldError>> {
    policy.freezes().iter().enumerate().map(|(index, freeze)| {
        let error =
            |field, message| FieldError::new(format!("spec.rollout.freezes[{index}].{field}"), message);
        let zone =
            window::time_zone(freeze.time_zone.as_deref()).map_err(|cause| error("timeZone", cause))?;
        let read = |field, text: &str, edge| {
            let example = "a day such as \"2027-12-20\", nor a time such as \"2027-12-20T18:00+01:00\"";
            moment(text, edge, &zone)
                .ok_or_else(|| error(field, format!("\"{text:.64}\" is neither {example}")))
        };
        let times =
            read("from", &freeze.from, Edge::StartOfDay)?..read("until", &freeze.until, Edge::EndOfDay)?;
        if times.is_empty() {
            return Err(error("until", "must be later than from".to_owned()));
        }
        Ok(Period { times, policy: &policy.name, reason: freeze.reason.as_deref() })
    })
}

fn moment(text: &str, edge: Edge, zone: &TimeZone) -> Option<Timestamp> {
    // People put a space in front of an offset.
    let text = text.trim().replace(" +", "+").replace(" -", "-").replace(" UTC", "Z");
    let pieces = Pieces::parse(&text).ok()?;
    let zone = match pieces.offset() {
        Some(PiecesOffset::Zulu) => TimeZone::UTC,
        Some(offset) => TimeZone::fixed(offset.to_numeric_offset()),
        None => pieces.to_time_zone().ok()?.unwrap_or_else(|| zone.clone()),
    };
    let day = match (pieces.time(), edge) {
        (None, Edge::EndOfDay) => pieces.date().tomorrow().ok()?,
        _ => pieces.date(),
    };
    zone.to_timestamp(day.to_datetime(pieces.time().unwrap_or(Time::midnight()))).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        model::{Awx, StringMap},
        policy::Policies,
    };

    fn policy(name: &str, rollout: Value) -> Policy {
        Policy::read(&json!({"metadata": {"name": name}, "spec": {"rollout": rollout}}))
    }

    fn time(text: &str) -> Timestamp {
        text.parse().unwrap()
    }

    #[test]
    fn days_and_times_read_as_people_write_them() {
        for (from, until, zone, start, end) in [
            ("2027-12-24", "2027-12-24", None, "2027-12-24T00:00Z", "2027-12-25T00:00Z"),
            ("2027-12-20", "2028-01-02", Some("Europe/Berlin"), "2027-12-19T23:00Z", "2028-01-02T23:00Z"),
            ("2027-12-20T00:00:00Z", "2028-01-03T00:00:00Z", None, "2027-12-20T00:00Z", "2028-01-03T00:00Z"),
            (
                "2027-12-20 18:00 +01:00",
                "2027-12-21 06:00 -0500",
                None,
                "2027-12-20T17:00Z",
                "2027-12-21T11:00Z",
            ),
            (
                "2027-07-01 18:00",
                "2027-07-02 06:00 UTC",
                Some("Europe/Berlin"),
                "2027-07-01T16:00Z",
                "2027-07-02T06:00Z",
            ),
        ] {
            let policy = policy("a", json!({"freezes": [{"from": from, "until": until, "timeZone": zone}]}));
            assert_eq!(periods(&policy).next().unwrap().unwrap().times, time(start)..time(end));
        }
    }

    #[test]
    fn names_the_field_that_is_wrong() {
        for (freeze, field) in [
            (json!({"from": "20.12.2027", "until": "2028-01-02"}), "from"),
            (json!({"from": "2027-02-30", "until": "2028-01-02"}), "from"),
            (json!({"from": "2027-12-20", "until": "2027-01-02"}), "until"),
            (json!({"from": "2027-12-20", "until": "9999-12-31"}), "until"),
            (json!({"from": "2027-12-20", "until": "2028-01-02", "timeZone": "Berlin"}), "timeZone"),
        ] {
            let errors = Freezes::errors(&policy("a", json!({"freezes": [freeze]})));
            assert_eq!(errors[0].field, format!("spec.rollout.freezes[0].{field}"));
        }
    }

    #[test]
    fn the_next_chance_is_the_first_hour_that_is_open_and_not_frozen() {
        let hour = |number: i64| Timestamp::from_second(number * 3600).unwrap();
        let mut random = fastrand::Rng::with_seed(17);
        for _ in 0..200 {
            let spans =
                [(); 4].map(|()| (random.i64(0..60), random.i64(1..20))).map(|(from, n)| from..from + n);
            let freeze = |span: &Range<i64>| json!({"from": hour(span.start), "until": hour(span.end)});
            let has_windows = random.bool();
            let windows = has_windows.then(|| json!([{"schedule": "0 2 * * *", "duration": "4h"}]));
            let policies = Policies::from_iter([
                policy("a", json!({"freezes": [freeze(&spans[0]), freeze(&spans[1])], "windows": windows})),
                policy("b", json!({"freezes": [freeze(&spans[2]), freeze(&spans[3])]})),
            ]);
            let (awx, now) = (Awx::default(), random.i64(0..60));
            let settings = Settings::new(&awx, &policies, &StringMap::new());
            let freezes = Freezes::of(&settings).unwrap();
            let schedule = window::Schedule::parse(settings.windows(), hour(now)).unwrap();
            let is_free = |at: &i64| !spans.iter().any(|span| span.contains(at));
            let later = |first: Option<i64>| first.filter(|first| *first > now).map(hour);
            assert_eq!(freezes.at(hour(now)).map(|frozen| frozen.until), later((now..200).find(is_free)));
            let first = (now..200).filter(is_free).find(|at| !has_windows || (2..6).contains(&(at % 24)));
            assert_eq!(freezes.next_chance(&schedule, hour(now)), later(first));
        }
    }
}
