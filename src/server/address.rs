//! Where to listen.

use std::{
    fmt, io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    str::FromStr,
};

use socket2::{Domain, Socket, Type};
use tokio::net::TcpListener;

const BACKLOG: i32 = 1024;

/// `IP:PORT`, or `:PORT` for every address that the host has, with or without IPv6.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
    Any(u16),
    Exact(SocketAddr),
}

impl Address {
    pub(super) fn bind(self) -> io::Result<TcpListener> {
        match self {
            Self::Exact(address) => listen(address),
            Self::Any(port) => {
                listen((Ipv6Addr::UNSPECIFIED, port).into()).or_else(|error| match error.kind() {
                    io::ErrorKind::AddrInUse => Err(error),
                    _ => listen((Ipv4Addr::UNSPECIFIED, port).into()),
                })
            }
        }
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        // Takes IPv4 too, whatever the host's net.ipv6.bindv6only says.
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    TcpListener::from_std(socket.into())
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let address = match text.split_once(':') {
            Some(("", port)) => port.parse().ok().map(Self::Any),
            Some(("localhost", port)) => {
                port.parse().ok().map(|port: u16| Self::Exact((Ipv4Addr::LOCALHOST, port).into()))
            }
            _ => text.parse().ok().map(Self::Exact),
        };
        address.ok_or("expected :PORT or IP:PORT, such as :10250, 127.0.0.1:10250 or [::1]:10250")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any(port) => write!(f, ":{port}"),
            Self::Exact(address) => address.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_people_type() {
        for text in [":10250", "127.0.0.1:0", "[::1]:8080"] {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), text);
        }
        assert_eq!("localhost:1".parse::<Address>(), "127.0.0.1:1".parse());
        for text in ["", "10250", ":65536", "::1", "127.0.0.1", "example.com:443"] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
