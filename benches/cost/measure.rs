//! Time and memory of a server, as Linux accounts for them.

use std::{
    fs,
    time::{Duration, Instant},
};

use serde_json::Value;

use crate::{
    https::{Client, head},
    sample::NONCE,
};

/// Cases take turns, so that a busy moment of the machine falls on all of them.
const ROUNDS: usize = 8;
const ROUND: Duration = Duration::from_millis(500);
/// The unit of times in /proc/PID/stat.
const TICK: Duration = Duration::from_millis(10);

pub struct Server {
    pub pid: u32,
    pub client: Client,
}

impl Server {
    /// The `response` of the AdmissionReview that it answers with.
    pub fn ask(&self, path: &str, review: &Value) -> Value {
        let (status, answer) =
            self.client.connect().unwrap().post(path, review.to_string().as_bytes()).unwrap();
        assert_eq!(status, 200, "{answer}");
        serde_json::from_str::<Value>(&answer).unwrap()["response"].take()
    }

    /// User and system time of all its threads.
    pub fn cpu_time(&self) -> Duration {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.pid)).unwrap();
        let fields = stat.rsplit(')').next().unwrap().split_whitespace();
        TICK * fields.skip(11).take(2).map(|ticks| ticks.parse::<u32>().unwrap()).sum()
    }

    /// A field of /proc/PID/status.
    pub fn memory_mib(&self, field: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid)).unwrap();
        let kib = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')).unwrap();
        kib.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
    }
}

/// One request, sent over and over on one connection. Each time, a new number takes the place of its [`NONCE`]s.
pub struct Case<'a> {
    server: &'a Server,
    request: Vec<u8>,
    nonces: Vec<usize>,
    status: u16,
    cpu_time: Duration,
    latencies: Vec<Duration>,
}

impl<'a> Case<'a> {
    pub fn new(server: &'a Server, path: &str, review: &Value) -> Self {
        Self::raw(server, path, review.to_string().as_bytes(), 200)
    }

    /// The same bytes but the first, at which the guard stops: it reads the whole body and does nothing.
    pub fn floor(server: &'a Server, review: &Value) -> Self {
        let mut body = review.to_string().into_bytes();
        body[0] = 0xff;
        Self::raw(server, "/validate", &body, 400)
    }

    fn raw(server: &'a Server, path: &str, body: &[u8], status: u16) -> Self {
        let request = [&head(path, body.len()), body].concat();
        let nonces = (0..request.len()).filter(|at| request[*at..].starts_with(NONCE.as_bytes())).collect();
        Self { server, request, nonces, status, cpu_time: Duration::ZERO, latencies: Vec::new() }
    }

    fn round(&mut self) {
        let mut connection = self.server.client.connect().unwrap();
        let mut exchange = || {
            let number = format!("{:016x}", fastrand::u64(..));
            for at in &self.nonces {
                self.request[*at..][..NONCE.len()].copy_from_slice(number.as_bytes());
            }
            let start = Instant::now();
            connection.send(&self.request).unwrap();
            assert_eq!(connection.receive().unwrap().0, self.status);
            start.elapsed()
        };
        for _warm_up in 0..10 {
            exchange();
        }
        let (start, cpu_before) = (Instant::now(), self.server.cpu_time());
        while start.elapsed() < ROUND {
            self.latencies.push(exchange());
        }
        self.cpu_time += self.server.cpu_time() - cpu_before;
    }

    /// CPU time per request, in microseconds.
    pub fn cpu(&self) -> f64 {
        self.cpu_time.as_secs_f64() * 1e6 / self.latencies.len() as f64
    }

    /// Three cells of a table: CPU, p50 and p99.
    pub fn cells(&self) -> String {
        let [p50, p99] = [50, 99].map(|rank| percentile(&self.latencies, rank).as_micros());
        format!("{:.0} | {p50} | {p99}", self.cpu())
    }
}

pub fn measure(cases: &mut [&mut Case]) {
    for _ in 0..ROUNDS {
        cases.iter_mut().for_each(|case| case.round());
    }
}

pub fn percentile(latencies: &[Duration], rank: usize) -> Duration {
    *latencies.to_vec().select_nth_unstable(latencies.len() * rank / 100).1
}

/// The cell for a row's target, if it has one: its words, and whether it is met.
pub fn target_cell(target: Option<(&str, bool)>) -> String {
    target.map(|(text, is_met)| format!("{text}: {}", verdict(is_met))).unwrap_or_default()
}

pub fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}

pub fn machine() -> String {
    let cpus = fs::read_to_string("/proc/cpuinfo").expect("the benchmark needs Linux's /proc");
    let model = cpus.lines().find_map(|line| line.strip_prefix("model name\t: ")).unwrap_or("an unknown CPU");
    let load = fs::read_to_string("/proc/loadavg").unwrap();
    let cores = std::thread::available_parallelism().unwrap();
    format!("{cores} cores of {model}, load {} at the start.", load.split(' ').next().unwrap())
}
