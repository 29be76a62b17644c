//! HTTP/1.1 over TLS by hand, so that a request can be wrong in any way and a timing holds little else.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpStream},
    sync::Arc,
    time::Duration,
};

use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned,
    pki_types::{CertificateDer, pem::PemObject},
};

/// Only a failing test waits this long. It is less than the server allows a connection between requests.
pub const PATIENCE: Duration = Duration::from_secs(90);

#[derive(Clone)]
pub struct Client {
    pub address: SocketAddr,
    config: Arc<ClientConfig>,
}

impl Client {
    /// Trusts the CAs in `pem`, and no other.
    pub fn new(address: SocketAddr, pem: &[u8]) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).map(Result::unwrap));
        #[expect(deprecated, reason = "the provider that the program uses")]
        let provider = rustls::crypto::ring::default_provider();
        let builder =
            ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
        let mut config = builder.unwrap().with_root_certificates(roots).with_no_client_auth();
        // A resumed session would not show the server's current certificate.
        config.resumption = rustls::client::Resumption::disabled();
        Self { address, config: config.into() }
    }

    /// A new connection, after its handshake.
    pub fn connect(&self) -> io::Result<Connection> {
        let mut socket = TcpStream::connect(self.address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        let mut tls = ClientConnection::new(self.config.clone(), "localhost".try_into().unwrap()).unwrap();
        tls.complete_io(&mut socket)?;
        Ok(Connection(BufReader::new(StreamOwned::new(tls, socket))))
    }
}

pub struct Connection(pub BufReader<StreamOwned<ClientConnection, TcpStream>>);

/// The headers of a POST whose body has `length` bytes.
pub fn head(path: &str, length: usize) -> Vec<u8> {
    let headers = "Host: localhost\r\nContent-Type: application/json";
    format!("POST {path} HTTP/1.1\r\n{headers}\r\nContent-Length: {length}\r\n\r\n").into_bytes()
}

impl Connection {
    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.get_mut().write_all(bytes)?;
        self.0.get_mut().flush()
    }

    /// The status and the body of the next response.
    pub fn receive(&mut self) -> io::Result<(u16, String)> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if self.0.read_line(&mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        head.make_ascii_lowercase();
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.unwrap().parse().unwrap()];
        self.0.read_exact(&mut body)?;
        Ok((head.split(' ').nth(1).unwrap().parse().unwrap(), String::from_utf8(body).unwrap()))
    }

    pub fn post(&mut self, path: &str, body: &[u8]) -> io::Result<(u16, String)> {
        self.send(&[&head(path, body.len()), body].concat())?;
        self.receive()
    }
}
