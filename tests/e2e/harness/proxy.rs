//! What kube-proxy does for a Service: each new connection goes to a replica that is ready.

use std::{net::SocketAddr, time::Duration};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::timeout,
};

use super::{RUNTIME, api::Task};

#[derive(Clone, Copy)]
pub struct Endpoint {
    pub address: SocketAddr,
    /// Where it answers `/readyz`.
    pub probe: SocketAddr,
}

/// Takes the endpoints in turn. Connections that are open stay with theirs, ready or not.
pub fn serve(address: SocketAddr, mut endpoints: Vec<Endpoint>) -> Task {
    let listener = RUNTIME.block_on(TcpListener::bind(address)).unwrap();
    Task::new(RUNTIME.spawn(async move {
        let mut connections = JoinSet::new();
        while let Ok((client, _)) = listener.accept().await {
            endpoints.rotate_left(1);
            connections.spawn(forward(client, endpoints.clone()));
        }
    }))
}

async fn forward(mut client: TcpStream, endpoints: Vec<Endpoint>) -> std::io::Result<()> {
    for endpoint in endpoints {
        if matches!(timeout(Duration::from_secs(3), is_ready(endpoint.probe)).await, Ok(Ok(true)))
            && let Ok(mut server) = TcpStream::connect(endpoint.address).await
        {
            client.set_nodelay(true)?;
            server.set_nodelay(true)?;
            return tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop);
        }
    }
    Ok(())
}

async fn is_ready(probe: SocketAddr) -> std::io::Result<bool> {
    let mut stream = TcpStream::connect(probe).await?;
    stream.write_all(b"GET /readyz HTTP/1.1\r\nHost: probe\r\nConnection: close\r\n\r\n").await?;
    let mut status = [0; 12];
    stream.read_exact(&mut status).await?;
    Ok(&status == b"HTTP/1.1 200")
}
