use std::{fs, path::Path, time::Duration};

use jiff::{SignedDuration, Timestamp};

use super::{
    authority::Authority,
    directory::{for_localhost, from_dir},
    pair::Pem,
    *,
};

const DAY: SignedDuration = SignedDuration::from_hours(24);

fn leaf(issued: Timestamp) -> Pem {
    Authority::generate(issued).unwrap().issue(&[], issued, DAY).unwrap()
}

fn write(dir: &Path, pem: &Pem) {
    fs::write(dir.join("tls.crt"), &pem.certificate).unwrap();
    fs::write(dir.join("tls.key"), &pem.key).unwrap();
}

fn serves(resolver: &Resolver, pem: &Pem) -> bool {
    resolver.current.read().as_ref().unwrap().cert == pem.check(Timestamp::now()).unwrap().key.cert
}

/// Pairs that must never be served, each with the cause that is given.
fn broken_pairs() -> Vec<(Pem, &'static str)> {
    let now = Timestamp::now();
    let good = leaf(now);
    let with_certificate = |text: &str| Pem { certificate: text.to_owned(), key: good.key.clone() };
    let with_key = |text: &str| Pem { certificate: good.certificate.clone(), key: text.to_owned() };
    vec![
        (with_certificate(""), "tls.crt holds no PEM certificate"),
        (with_certificate(&good.key), "tls.crt holds no PEM certificate"),
        (with_certificate(&good.certificate[..200]), "tls.crt is not complete PEM"),
        (with_certificate(&good.key.replace("PRIVATE KEY", "CERTIFICATE")), "tls.crt is not an X.509"),
        (with_key(&good.key[..100]), "tls.key holds no unencrypted PEM private key"),
        (with_key(&leaf(now).key), "tls.key is not the key of tls.crt"),
        (leaf(now - DAY * 2), "tls.crt expired at"),
    ]
}

#[test]
fn a_broken_pair_at_start_names_the_directory_the_file_and_the_cause() {
    let dir = tempfile::tempdir().unwrap();
    let error = || format!("{:#}", from_dir(dir.path(), Metrics::new()).err().unwrap());
    assert!(error().contains("cannot read tls.crt"));
    for (pem, cause) in broken_pairs() {
        write(dir.path(), &pem);
        let error = error();
        assert!(error.contains(cause) && error.contains(dir.path().to_str().unwrap()), "{error}");
        assert!(!error.contains(pem.key.lines().nth(1).unwrap()), "the key is quoted");
    }
}

#[test]
fn a_pair_saved_on_windows_is_read() {
    let good = leaf(Timestamp::now());
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let dir = tempfile::tempdir().unwrap();
    write(dir.path(), &Pem { certificate: saved(&good.certificate), key: saved(&good.key) });
    assert!(serves(&from_dir(dir.path(), Metrics::new()).unwrap().resolver, &good));
}

#[test]
fn a_reload_keeps_the_last_good_pair() {
    let (dir, now) = (tempfile::tempdir().unwrap(), Timestamp::now());
    let first = leaf(now);
    write(dir.path(), &first);
    let resolver = Resolver::new(Metrics::new());
    let mut files = directory::Files::new(dir.path(), resolver.clone());
    files.load(now).unwrap();
    for (pem, cause) in broken_pairs().into_iter().chain([(leaf(now + DAY), "tls.crt is not valid before")]) {
        write(dir.path(), &pem);
        assert!(files.load(now).unwrap_err().to_string().contains(cause), "{cause}");
        assert!(serves(&resolver, &first), "{cause}");
    }
}

#[tokio::test]
async fn the_upkeep_picks_up_a_new_pair_and_reports_its_expiry() {
    let (dir, metrics) = (tempfile::tempdir().unwrap(), Metrics::new());
    let Certificates { resolver, upkeep } = for_localhost(Some(dir.path()), metrics.clone()).unwrap();
    tokio::spawn(upkeep);
    let now = Timestamp::now();
    let next = leaf(now);
    write(dir.path(), &next);
    let reloaded = async {
        while !serves(&resolver, &next) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), reloaded).await.unwrap();
    let expiry = format!("timestamp_seconds{{certificate=\"serving\"}} {}\n", (now + DAY).as_second());
    assert!(metrics.encode().unwrap().contains(&expiry));
}

#[test]
fn localhost_files_are_made_once_and_nothing_is_overwritten() {
    let parent = tempfile::tempdir().unwrap();
    let dir = parent.path().join("new");
    let key = || fs::read(dir.join("tls.key")).unwrap();
    for_localhost(Some(&dir), Metrics::new()).unwrap();
    let first = key();
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(dir.join("tls.key")).unwrap()) & 0o077, 0);

    for_localhost(Some(&dir), Metrics::new()).unwrap();
    assert_eq!(key(), first);
    fs::remove_file(dir.join("tls.crt")).unwrap();
    assert!(for_localhost(Some(&dir), Metrics::new()).is_err());
    assert_eq!(key(), first);
}

#[test]
fn a_leaf_is_not_taken_for_an_authority() {
    let now = Timestamp::now();
    let error = Authority::load(leaf(now), now).err().unwrap();
    assert_eq!(error.to_string(), "tls.crt is not a CA certificate");
}
