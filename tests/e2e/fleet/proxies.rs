//! The commands behind a proxy, which alone knows the way to the API server.

use std::{
    fs,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use super::*;
use crate::harness::{api::Task, command::run};

const SERVER: &str = "cluster.invalid:6443";
/// `ann:secret`, as a proxy gets it.
const LOGIN: &str = "YW5uOnNlY3JldA==";

#[test]
fn every_command_finds_its_proxy_as_kubectl_does() {
    let plane = ControlPlane::start();
    let _guard = guarded(&plane);
    let site = Site::install(&plane, pinned("awx/demo", "defer"));
    site.knock(NEW, &["operator"]);
    let server = plane.api_address();
    let [address] = plane.free_addresses();
    let (tunnels, _proxy) = serve(address, server);
    let proxy = format!("http://ann:secret@{address}");

    // Returns the command's output, and whether it went through the proxy.
    let cli = |cluster: Value, env: &[(&str, &str)], line: &str| {
        let mut config: Value = fs::read_to_string(plane.file("admin.kubeconfig")).unwrap().parse().unwrap();
        json_patch::merge(&mut config["clusters"][0]["cluster"], &cluster);
        fs::write(plane.file("proxied"), config.to_string()).unwrap();
        let mut command = plane.command(tools::guard());
        command.env_remove("NO_PROXY").env_remove("no_proxy").envs(env.iter().copied());
        let before = tunnels.load(Relaxed);
        let output = run(command.env("KUBECONFIG", plane.file("proxied")).args(line.split(' ')), "");
        (output, tunnels.load(Relaxed) > before)
    };
    let remote = json!({"server": format!("https://{SERVER}"), "tls-server-name": server.ip().to_string()});
    let mut named = remote.clone();
    named["proxy-url"] = proxy.as_str().into();

    for (status, line) in [
        (0, "status -A"),
        (0, "plan demo -n awx"),
        (0, "audit -A"),
        (0, "preview demo -n awx"),
        (0, "approve demo -n awx --upgrade --dry-run"),
        (0, "cancel demo -n awx --dry-run"),
        (1, "rollback demo -n awx --dry-run"),
        (0, "pin demo -n awx --mode reject"),
        (0, "unpin demo -n awx --dry-run"),
        (0, "uninstall --dry-run"),
    ] {
        for (output, is_proxied) in
            [cli(remote.clone(), &[("HTTPS_PROXY", &proxy)], line), cli(named.clone(), &[], line)]
        {
            assert!(output.status == status && is_proxied, "{line}: {output:?}");
        }
    }

    let goes_through = |cluster, env: &[(&str, &str)]| {
        let (output, is_proxied) = cli(cluster, env, "status -A");
        assert_says(&output.ok(), &["demo"]);
        is_proxied
    };
    assert!(goes_through(remote.clone(), &[("https_proxy", proxy.trim_start_matches("http://"))]));
    assert!(goes_through(json!({"proxy-url": proxy}), &[("NO_PROXY", "*")]), "the kubeconfig comes first");
    assert!(!goes_through(json!({}), &[("HTTPS_PROXY", &proxy)]), "a cluster on this machine needs none");

    let (output, _) = cli(remote, &[("HTTPS_PROXY", &proxy.replace("http", "ftp"))], "status -A");
    let error = exits(2, output);
    assert!(error.contains("HTTPS_PROXY must be http") && !error.contains("secret"), "{error}");
}

/// Counts the tunnels that it opens, all of which lead to `server`.
fn serve(address: SocketAddr, server: SocketAddr) -> (Arc<AtomicUsize>, Task) {
    let (listener, tunnels) =
        (RUNTIME.block_on(TcpListener::bind(address)).unwrap(), Arc::<AtomicUsize>::default());
    let tunnel = move |client, count: Arc<AtomicUsize>| async move {
        let (mut client, mut head) = (BufReader::<TcpStream>::new(client), String::new());
        while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
        assert!(head.starts_with("CONNECT ") && head.contains(LOGIN), "{head}");
        count.fetch_add(1, Relaxed);
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(server).await?).await
    };
    let count = tunnels.clone();
    let task = RUNTIME.spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(tunnel(client, count.clone()));
        }
    });
    (tunnels, Task::new(task))
}
