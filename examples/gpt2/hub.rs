//! Fetches the default model from Hugging Face, into the cache that its own clients use.
//!
//! It follows `HF_ENDPOINT`, `HF_HUB_CACHE`, `HF_HOME`, `HF_HUB_OFFLINE`, `HF_TOKEN` and the proxy variables.

use crate::Result;
use indicatif::{ProgressBar, ProgressStyle};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;
use ureq::tls::{RootCerts, TlsConfig};

const MODEL: &str = "openai-community/gpt2";
/// One commit, so that the files in the cache never go out of date.
const REVISION: &str = "607a30d783dfa663caf39e06633721c8d4cfcd7e";

/// How long the server may stay silent.
const TIMEOUT: Duration = Duration::from_secs(300);

fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn cache() -> Option<PathBuf> {
    let path = |name| setting(name).map(PathBuf::from);
    let user_cache = || path("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let home = || path("HF_HOME").or_else(|| Some(user_cache()?.join("huggingface")));
    path("HF_HUB_CACHE").or_else(|| Some(home()?.join("hub")))
}

/// The folder that has the model's `files`, once those that it lacked are downloaded.
pub fn fetch(files: &[&str]) -> Result<PathBuf> {
    let cache = cache().ok_or("there is no home folder for the model; set HF_HOME")?;
    let folder = cache.join(format!("models--{}/snapshots/{REVISION}", MODEL.replace('/', "--")));
    let endpoint = setting("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
    for name in files.iter().filter(|name| !folder.join(name).is_file()) {
        let url = format!("{}/{MODEL}/resolve/{REVISION}/{name}", endpoint.trim_end_matches('/'));
        download(&url, &folder, name).map_err(|cause| {
            format!(
                "cannot fetch {url} into {}: {cause}\nA model's folder may come before the prompt.",
                folder.display()
            )
        })?;
    }
    Ok(folder)
}

/// The file gets its name only once it is whole.
fn download(url: &str, folder: &Path, name: &str) -> Result<()> {
    let is_on = |value: String| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase());
    if setting("HF_HUB_OFFLINE").is_some_and(is_on) {
        return Err("HF_HUB_OFFLINE is set".into());
    }
    fs::create_dir_all(folder)?;
    let partial = folder.join(format!("{name}.incomplete"));
    let mut file = File::options().create(true).append(true).open(&partial)?;
    // Another run may be fetching it too.
    file.lock()?;
    if folder.join(name).is_file() {
        return Ok(());
    }
    file.set_len(0)?;

    let mut request = agent().get(url);
    if let Some(token) = setting("HF_TOKEN") {
        request = request.header("Authorization", format!("Bearer {token}"));
    }
    let body = request.call()?.into_body();
    let bar = body.content_length().map_or_else(ProgressBar::no_length, ProgressBar::new);
    bar.set_style(ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left")?);
    bar.set_message(name.to_owned());
    if bar.is_hidden() {
        eprintln!("fetching {url}");
    }
    std::io::copy(&mut bar.wrap_read(body.into_reader()), &mut file)?;
    bar.finish_and_clear();
    file.sync_all()?;
    Ok(fs::rename(partial, folder.join(name))?)
}

fn agent() -> ureq::Agent {
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    let config = ureq::Agent::config_builder().tls_config(tls.build());
    config.timeout_connect(Some(TIMEOUT)).timeout_per_read(Some(TIMEOUT)).build().into()
}
