//! Image references, as text.

use serde::{Deserialize, Deserializer};

use super::StringMap;

/// What follows an image's name: its tag, its digest or both. A mirror leaves that as it is.
pub fn image_version(image: &str) -> Option<&str> {
    Some(image.rsplit('/').next()?.split_once([':', '@'])?.1)
}

/// The operator joins the halves with a colon, also for a digest.
pub fn split_image(reference: &str) -> (&str, &str) {
    reference.rsplit_once(':').filter(|(_, version)| !version.contains('/')).unwrap_or((reference, "latest"))
}

/// People write `user:password@` in front of a registry, although no runtime takes that.
pub fn without_password(image: &str) -> String {
    let starts_a_digest =
        |rest: &str| ["sha256", "sha512"].iter().any(|hash| rest.split(':').next() == Some(hash));
    let mut rests = image.rmatch_indices('@').filter_map(|(at, _)| image.get(at + 1..));
    rests.find(|rest| !starts_a_digest(rest)).map_or_else(|| image.to_owned(), |rest| format!("***@{rest}"))
}

/// Release 0.1 stored references as they were written.
pub(super) fn read_image<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<String>::deserialize(input)?.as_deref().map(without_password))
}

pub(super) fn read_images<'de, D: Deserializer<'de>>(input: D) -> Result<StringMap, D::Error> {
    let images = StringMap::deserialize(input)?.into_iter();
    Ok(images.map(|(field, image)| (field, without_password(&image))).collect())
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_reference_loses_its_password_and_nothing_else(
            login in "(https://)?me:[a-z@:/]{0,6}",
            image in "(registry(:5000)?/)?awx(:24)?(@sha256(:0a)?)?",
        ) {
            prop_assert_eq!(without_password(&image), image.as_str());
            let hidden = without_password(&format!("{login}@{image}"));
            prop_assert_eq!(&hidden, &format!("***@{image}"));
            prop_assert_eq!(without_password(&hidden), hidden);
        }
    }
}
