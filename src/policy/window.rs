//! Maintenance windows.

use croner::{
    Cron,
    parser::{CronParser, Seconds, Year},
};
use jiff::{Timestamp, tz::TimeZone};

use crate::model::{Duration, FieldError, Window};

/// A policy's windows, parsed.
pub struct Schedule(Vec<Opening>);

type Opening = (Cron, TimeZone, Duration);

impl Schedule {
    pub fn parse(windows: &[Window], now: Timestamp) -> Result<Self, FieldError> {
        Self::parse_each(windows, now).collect::<Result<_, _>>().map(Self)
    }

    /// One for each window that cannot be used.
    pub fn errors(windows: &[Window], now: Timestamp) -> impl Iterator<Item = FieldError> {
        Self::parse_each(windows, now).filter_map(Result::err)
    }

    fn parse_each(windows: &[Window], now: Timestamp) -> impl Iterator<Item = Result<Opening, FieldError>> {
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).build();
        let parse = move |(index, window): (usize, &Window)| {
            let error = |field, message: String| {
                FieldError::new(format!("spec.rollout.windows[{index}].{field}"), message)
            };
            let cron = parser.parse(&window.schedule).map_err(|cause| {
                error("schedule", format!("not five cron fields such as \"0 2 * * SAT\": {cause}"))
            })?;
            let zone = time_zone(window.time_zone.as_deref()).map_err(|cause| error("timeZone", cause))?;
            if window.duration.is_zero() {
                return Err(error("duration", "a window of no length never opens".to_owned()));
            }
            match first_after(&cron, &zone, now) {
                Some(_) => Ok((cron, zone, window.duration)),
                None => Err(error("schedule", "this date never comes".to_owned())),
            }
        };
        windows.iter().enumerate().map(parse)
    }

    pub fn first_start_after(&self, time: Timestamp) -> Option<Timestamp> {
        self.0.iter().filter_map(|(cron, zone, _)| first_after(cron, zone, time)).min()
    }

    /// `None` while a window is open, or if there is none.
    pub fn next_opening(&self, now: Timestamp) -> Option<Timestamp> {
        let starts =
            self.0.iter().filter_map(|(cron, zone, length)| first_after(cron, zone, length.before(now)));
        starts.min().filter(|start| *start > now)
    }
}

pub(super) fn time_zone(name: Option<&str>) -> Result<TimeZone, String> {
    let name = name.unwrap_or("UTC");
    TimeZone::get(name).map_err(|_| format!("{name:?} is no IANA time zone such as Europe/Berlin"))
}

fn first_after(cron: &Cron, zone: &TimeZone, time: Timestamp) -> Option<Timestamp> {
    let time = Timestamp::from_second(time.as_second()).ok()?;
    // When the clocks go back, the hour that repeats can yield a start that lies behind `time`.
    let starts = cron.iter_after(time.to_zoned(zone.clone())).map(|start| start.timestamp());
    starts.take(100).find(|start| *start > time)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schedule(cron: &str, length: &str, zone: &str) -> Result<Schedule, FieldError> {
        let (schedule, duration, time_zone) =
            (cron.to_owned(), length.parse().unwrap(), Some(zone.to_owned()));
        Schedule::parse(&[Window { schedule, duration, time_zone }], Timestamp::UNIX_EPOCH)
    }

    fn next(schedule: &Schedule, now: &str) -> Option<String> {
        schedule.next_opening(now.parse().unwrap()).map(|time| time.to_string())
    }

    #[test]
    fn is_open_from_its_start_until_just_before_its_end() {
        let saturday = schedule("0 2 * * SAT", "4h", "Europe/Berlin").unwrap();
        assert_eq!(next(&saturday, "2027-01-02T00:59:59.9Z").as_deref(), Some("2027-01-02T01:00:00Z"));
        assert_eq!(next(&saturday, "2027-01-02T01:00:00Z"), None);
        assert_eq!(next(&saturday, "2027-01-02T04:59:59.9Z"), None);
        assert_eq!(next(&saturday, "2027-01-02T05:00:00Z").as_deref(), Some("2027-01-09T01:00:00Z"));
    }

    #[test]
    fn a_start_that_the_clocks_skip_comes_right_after_the_gap() {
        let sunday = schedule("30 2 * * SUN", "1h", "Europe/Berlin").unwrap();
        assert_eq!(next(&sunday, "2027-03-27T12:00:00Z").as_deref(), Some("2027-03-28T01:00:00Z"));
        assert_eq!(next(&sunday, "2027-03-28T01:00:00Z"), None);
        assert_eq!(next(&sunday, "2027-03-28T01:59:00Z"), None);
        assert_eq!(next(&sunday, "2027-03-28T02:00:00Z").as_deref(), Some("2027-04-04T00:30:00Z"));
    }

    #[test]
    fn a_start_that_the_clocks_repeat_counts_once() {
        let sunday = schedule("30 2 * * SUN", "20m", "Europe/Berlin").unwrap();
        assert_eq!(next(&sunday, "2027-10-31T00:00:00Z").as_deref(), Some("2027-10-31T00:30:00Z"));
        assert_eq!(next(&sunday, "2027-10-31T00:40:00Z"), None);
        for repeated in ["2027-10-31T01:00:00Z", "2027-10-31T01:25:00Z", "2027-10-31T01:40:00Z"] {
            assert_eq!(next(&sunday, repeated).as_deref(), Some("2027-11-07T01:30:00Z"), "at {repeated}");
        }
    }

    #[test]
    fn names_the_field_that_is_wrong() {
        let field = |cron, length, zone| schedule(cron, length, zone).err().unwrap().field;
        assert_eq!(field("0 0 2 * * SAT", "1h", "UTC"), "spec.rollout.windows[0].schedule");
        assert_eq!(field("0 2 30 2 *", "1h", "UTC"), "spec.rollout.windows[0].schedule");
        assert_eq!(field("0 2 * * *", "1h", "Europe/Berln"), "spec.rollout.windows[0].timeZone");
        assert_eq!(field("0 2 * * *", "0", "UTC"), "spec.rollout.windows[0].duration");
    }
}
