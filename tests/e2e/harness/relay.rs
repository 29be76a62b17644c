//! The network between one replica and the API server.

use std::net::SocketAddr;

use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};

use super::{ControlPlane, Guard, RUNTIME, api::Task};

pub struct Relay {
    is_cut: watch::Sender<bool>,
    _task: Task,
}

impl Relay {
    /// Routes the replica through a new relay, from its next start.
    pub fn in_front_of(plane: &ControlPlane, replica: &mut Guard) -> Self {
        let server = plane.api_address();
        // The same host, so that the API server's certificate fits.
        let listener = RUNTIME.block_on(TcpListener::bind((server.ip(), 0))).unwrap();
        let mut api = plane.api.as_guard();
        api.url = format!("https://{}", listener.local_addr().unwrap());
        let kubeconfig = plane.kubeconfig(&format!("{}-relayed", replica.name()), &api);
        replica.env.push(("KUBECONFIG".into(), kubeconfig.to_str().unwrap().into()));

        let (is_cut, state) = watch::channel(false);
        let task = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(forward(client, server, state.clone()));
            }
        });
        Self { is_cut, _task: Task::new(task) }
    }

    /// Connections stay open, and nothing comes back on them.
    pub fn cut(&self) {
        self.is_cut.send_replace(true);
    }

    /// Closes the connections that hung.
    pub fn mend(&self) {
        self.is_cut.send_replace(false);
    }
}

async fn forward(mut client: TcpStream, server: SocketAddr, mut state: watch::Receiver<bool>) {
    let copy = async {
        let mut server = TcpStream::connect(server).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        tokio::io::copy_bidirectional(&mut client, &mut server).await
    };
    tokio::select! {
        biased;
        _ = state.wait_for(|is_cut| *is_cut) => {}
        _ = copy => return,
    }
    state.wait_for(|is_cut| !is_cut).await.ok();
}
