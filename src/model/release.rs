//! What each release of awx-operator installs.

use std::sync::LazyLock;

use super::{OperatorVersion, VersionNumber, version_number};

static RELEASES: LazyLock<Vec<Release>> = LazyLock::new(|| lines().filter_map(Release::parse).collect());

/// In an image, `{awx}` stands for the version of AWX.
#[derive(Debug, PartialEq)]
pub struct Release {
    pub operator: &'static str,
    pub number: VersionNumber,
    pub awx: &'static str,
    pub postgres_major: u32,
    pub postgres_image: &'static str,
    pub redis_image: &'static str,
    pub ee_image: &'static str,
    pub init_image: &'static str,
    pub init_projects_image: Option<&'static str>,
}

impl Release {
    /// `None` for a newer operator, a fork, or a version that is only a lower bound.
    pub fn of(version: &OperatorVersion) -> Option<&'static Self> {
        let number = version_number(version.to_string().trim_start_matches('v'))?;
        RELEASES.iter().find(|release| release.number == number)
    }

    pub fn next(&self) -> Option<&'static Self> {
        RELEASES.iter().find(|release| release.number > self.number)
    }

    /// Whether its default `ee_images` have one for the version of AWX.
    pub fn has_versioned_job_image(&self) -> bool {
        self.number >= (2, 13, 0)
    }

    /// The default `ee_images`, each as its tag and its reference, of a release and its version of AWX if those are known.
    pub fn job_images<'a>(
        release: Option<(&Self, &'a str)>,
    ) -> impl Iterator<Item = (&'a str, String)> + use<'a> {
        let versioned = release.filter(|(release, _)| release.has_versioned_job_image()).map(|(_, awx)| awx);
        ["latest"].into_iter().chain(versioned).map(|tag| (tag, format!("quay.io/ansible/awx-ee:{tag}")))
    }

    /// What to tell someone who gives this where an operator's version belongs, if it is AWX's.
    pub fn mix_up(text: &str) -> Option<String> {
        let release = RELEASES.iter().rfind(|release| release.awx == text.trim_start_matches('v'))?;
        Some(format!("that is an AWX version; its operator is {}", release.operator))
    }

    fn parse(line: &'static str) -> Option<Self> {
        let [operator, awx, major, postgres_image, redis_image, ee_image, init_image, init_projects] =
            Vec::from_iter(line.split_whitespace()).try_into().ok()?;
        Some(Self {
            operator,
            number: version_number(operator)?,
            awx,
            postgres_major: major.parse().ok()?,
            postgres_image,
            redis_image,
            ee_image,
            init_image,
            init_projects_image: Some(init_projects).filter(|image| *image != "-"),
        })
    }
}

fn lines() -> impl Iterator<Item = &'static str> {
    include_str!("releases.txt").lines().filter(|line| !line.starts_with('#'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_a_release_and_they_are_in_order() {
        assert_eq!(RELEASES.len(), lines().count());
        assert!(RELEASES.is_sorted_by(|one, next| one.number < next.number));
    }

    #[test]
    fn only_an_exact_version_is_a_release_and_one_of_awx_is_told_apart() {
        let awx = |version| Release::of(&OperatorVersion::new(version)).map(|release| release.awx);
        assert_eq!(["2.19.1", "v2.12.2"].map(awx), [Some("24.6.1"), Some("23.9.0")]);
        assert_eq!([">=2.0.0", "2.19.1-ours", "2.19.6", ""].map(awx), [None; 4]);
        assert_eq!(Release::mix_up("24.0.0").unwrap(), "that is an AWX version; its operator is 2.13.1");
        assert_eq!(Release::mix_up("2.19.1"), None);
    }
}
