//! Finds the cluster, and the proxy on the way to it, as kubectl does.

use std::{env, net::IpAddr, path::Path};

use anyhow::{Context, anyhow, ensure};
use hyper::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use kube::config::{Config, KubeConfigOptions, Kubeconfig};

/// Without a file or a context: from `KUBECONFIG`, `~/.kube/config` or the pod's account.
pub async fn load(file: Option<&Path>, context: Option<&str>) -> anyhow::Result<Config> {
    let kubeconfig = match file {
        Some(path) => Kubeconfig::read_from(path)
            .with_context(|| format!("cannot read the kubeconfig {}", path.display()))?,
        None => match Kubeconfig::read() {
            Ok(found) if context.or(found.current_context.as_deref()).is_some_and(|it| !it.is_empty()) => {
                found
            }
            other => {
                let cause =
                    other.map_or_else(|error| error.to_string(), |_| "it has no current context".into());
                let own = context.is_none().then(Config::incluster).and_then(Result::ok);
                return own.ok_or_else(|| {
                    anyhow!("found no cluster: set KUBECONFIG to a kubeconfig file ({cause})")
                });
            }
        },
    };
    let named = named_proxy(&kubeconfig, context);
    let options = KubeConfigOptions { context: context.map(str::to_owned), ..KubeConfigOptions::default() };
    let mut config =
        Config::from_custom_kubeconfig(kubeconfig, &options).await.context("cannot use the kubeconfig")?;
    // Unlike kubectl, kube lets NO_PROXY overrule the kubeconfig, and exempts fewer servers from HTTPS_PROXY.
    let no_proxy =
        ["NO_PROXY", "no_proxy"].into_iter().flat_map(env::var).find(|it| !it.is_empty()).unwrap_or_default();
    let from_environment = config.proxy_url.take().filter(|_| !is_exempt(&config.cluster_url, no_proxy));
    let proxy = named.or(from_environment.map(|proxy| proxy.to_string()));
    config.proxy_url = proxy.as_deref().map(read_proxy).transpose()?;
    Ok(config)
}

fn named_proxy(file: &Kubeconfig, context: Option<&str>) -> Option<String> {
    let name = context.or(file.current_context.as_deref())?;
    let context = file.contexts.iter().find(|it| it.name == name)?.context.as_ref()?;
    let cluster = file.clusters.iter().find(|it| it.name == context.cluster)?.cluster.as_ref()?;
    cluster.proxy_url.clone().filter(|url| !url.is_empty())
}

/// It is on this machine, or in one of those domains.
fn is_exempt(server: &Uri, no_proxy: String) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
        || Matcher::builder().all("http://any").no(no_proxy).build().intercept(server).is_none()
}

/// No error quotes it, as it can hold a password.
fn read_proxy(text: &str) -> anyhow::Result<Uri> {
    let url = if text.contains("://") { text.parse::<Uri>() } else { format!("http://{text}").parse() };
    let url = url.context("the proxy in proxy-url or HTTPS_PROXY is not a URL")?;
    ensure!(
        matches!(url.scheme_str(), Some("http" | "https" | "socks5" | "socks5h")),
        "the proxy in proxy-url or HTTPS_PROXY must be http, https or socks5"
    );
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_covers_a_domain_and_this_machine_needs_no_entry() {
        let is_direct =
            |server: &str| is_exempt(&server.parse().unwrap(), "corp.example, 10.0.0.0/8".to_owned());
        for server in
            ["https://api.corp.example:6443", "https://10.1.2.3", "https://localhost", "https://[::1]:6443"]
        {
            assert!(is_direct(server), "{server}");
        }
        for server in ["https://notcorp.example", "https://192.0.2.1:6443"] {
            assert!(!is_direct(server), "{server}");
        }
    }
}
