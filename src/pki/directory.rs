//! `--cert-dir`: a pair of files that something else renews.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, ensure};
use futures::FutureExt;
use jiff::Timestamp;

use super::{
    Certificates, Resolver, authority,
    pair::{CERTIFICATE, KEY, Pem},
};
use crate::telemetry::Metrics;

const CA_CERTIFICATE: &str = "ca.crt";
/// Polling sees every way to replace a file, the kubelet's swap of symbolic links included.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const MAX_FILE: u64 = 1 << 20;

/// Serves `tls.crt` and `tls.key` from `dir`, and each later pair that is good.
pub fn from_dir(dir: &Path, metrics: Arc<Metrics>) -> anyhow::Result<Certificates> {
    let resolver = Resolver::new(metrics);
    let mut files = Files::new(dir, resolver.clone());
    files.load(Timestamp::now()).with_context(|| format!("no usable certificate in {}", dir.display()))?;
    Ok(Certificates { resolver, upkeep: files.watch().boxed() })
}

/// As [`from_dir`], but a directory with neither file first gets a pair for localhost, and its `ca.crt`.
/// Without a directory the pair stays in memory.
pub fn for_localhost(dir: Option<&Path>, metrics: Arc<Metrics>) -> anyhow::Result<Certificates> {
    let Some(dir) = dir else {
        let (resolver, _) = super::ephemeral(metrics)?;
        return Ok(Certificates { resolver, upkeep: std::future::pending().boxed() });
    };
    if !dir.join(CERTIFICATE).exists() && !dir.join(KEY).exists() {
        fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
        let (ca, leaf) = authority::for_localhost()?;
        let files =
            [(CA_CERTIFICATE, &ca, 0o644), (KEY, &leaf.key, 0o600), (CERTIFICATE, &leaf.certificate, 0o644)];
        for (name, text, mode) in files {
            let path = dir.join(name);
            create(&path, text, mode).with_context(|| format!("cannot create {}", path.display()))?;
        }
    }
    from_dir(dir, metrics)
}

/// Never overwrites.
fn create(path: &Path, text: &str, #[cfg_attr(not(unix), expect(unused))] mode: u32) -> io::Result<()> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
    options.write(true).create_new(true).open(path)?.write_all(text.as_bytes())
}

pub struct Files {
    dir: PathBuf,
    resolver: Arc<Resolver>,
    served: Option<Pem>,
}

impl Files {
    pub fn new(dir: &Path, resolver: Arc<Resolver>) -> Self {
        Self { dir: dir.to_owned(), resolver, served: None }
    }

    async fn watch(mut self) {
        let mut last_error = None;
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let error = self.load(Timestamp::now()).err().map(|error| format!("{error:#}"));
            if error.is_some() && error != last_error {
                tracing::warn!(dir = %self.dir.display(), error, "keeping the last good certificate");
            }
            last_error = error;
        }
    }

    /// Serves what the files hold, if it is new and good.
    pub fn load(&mut self, now: Timestamp) -> anyhow::Result<()> {
        let pem = Pem { certificate: self.read(CERTIFICATE)?, key: self.read(KEY)? };
        if self.served.as_ref() != Some(&pem) {
            let pair = pem.check(now)?;
            let start = pair.not_before;
            ensure!(self.served.is_none() || start <= now, "{CERTIFICATE} is not valid before {start}");
            self.resolver.serve(pair);
            self.served = Some(pem);
        }
        Ok(())
    }

    fn read(&self, name: &str) -> anyhow::Result<String> {
        let mut bytes = Vec::new();
        File::open(self.dir.join(name))
            .and_then(|file| file.take(MAX_FILE).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {name}"))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
