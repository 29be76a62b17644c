//! From the paths on a command line to bytes.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use walkdir::{DirEntry, WalkDir};

use super::FileError;

pub const MAX_FILE_BYTES: u64 = 128 << 20;
const STDIN: &str = "-";

/// The path itself, or for a folder the wanted files under it in the order of their names.
pub fn files(path: &Path, is_wanted: fn(&Path) -> bool) -> Vec<Result<PathBuf, FileError>> {
    if path == Path::new(STDIN) || !path.is_dir() {
        return vec![Ok(path.to_owned())];
    }
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    entries
        .filter_entry(|entry| entry.depth() == 0 || !is_bookkeeping(entry))
        .filter_map(|entry| match entry {
            Ok(entry) => {
                (entry.file_type().is_file() && is_wanted(entry.path())).then(|| Ok(entry.into_path()))
            }
            Err(error) => {
                // A loop has no I/O error, and leads to nothing new. Nor does a broken link to some other file.
                let (cause, path) = (error.io_error()?, error.path().unwrap_or(path));
                match path.is_symlink() {
                    true => is_wanted(path).then(|| Ok(path.to_owned())),
                    false => Some(Err(FileError::new(path.display(), cause))),
                }
            }
        })
        .collect()
}

/// Git's own folder, and the `..data` folders that would show a mounted ConfigMap's files twice more.
fn is_bookkeeping(entry: &DirEntry) -> bool {
    entry.file_name().to_str().is_some_and(|name| name == ".git" || name.starts_with(".."))
}

pub fn is_manifest(path: &Path) -> bool {
    has_extension(path, &["yaml", "yml", "json"])
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|wanted| found.eq_ignore_ascii_case(wanted)))
}

/// A file's name for messages, and its bytes.
pub fn contents(path: &Path) -> Result<(String, Vec<u8>), FileError> {
    let (name, bytes) = if path == Path::new(STDIN) {
        ("<stdin>".to_owned(), read_capped(io::stdin().lock()))
    } else {
        (path.display().to_string(), File::open(path).and_then(read_capped))
    };
    match bytes {
        Ok(bytes) => Ok((name, bytes)),
        Err(error) => Err(FileError::new(name, error)),
    }
}

fn read_capped(input: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if input.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(bytes)
}
