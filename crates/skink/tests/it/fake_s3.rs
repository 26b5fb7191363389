//! An object store on loopback that keeps what it is sent, and fails when told to. It checks no signature.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

#[derive(Default)]
pub struct State {
    /// By path.
    pub objects: BTreeMap<String, Vec<u8>>,
    /// The statuses of the next puts, last first. After them, puts succeed.
    pub answers: Vec<u16>,
}

pub struct FakeS3 {
    pub endpoint: String,
    state: Arc<Mutex<State>>,
}

impl FakeS3 {
    pub fn start() -> Self {
        let (listener, state) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<State>>::default());
        let store = Self { endpoint: format!("http://{}", listener.local_addr().unwrap()), state: Arc::clone(&state) };
        std::thread::spawn(move || listener.incoming().for_each(|stream| answer(&stream.unwrap(), &state)));
        store
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

fn answer(mut stream: &TcpStream, state: &Mutex<State>) {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let [method, path, query, ..] = head[0].split([' ', '?']).collect::<Vec<_>>()[..] else { panic!("{head:?}") };
    assert!(query.contains("X-Amz-Credential=test-key") && query.contains("X-Amz-Signature="), "{query}");
    let mut body =
        vec![0; head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap_or(0)];
    if method == "PUT" {
        stream.write_all(b"HTTP/1.1 100 Continue\r\n\r\n").and_then(|()| reader.read_exact(&mut body)).unwrap();
    }
    let mut state = state.lock().unwrap();
    let status = match method {
        "PUT" => state.answers.pop().unwrap_or(200),
        _ if state.objects.contains_key(path) => 200,
        _ => 404,
    };
    match (method, status) {
        ("PUT", 200) => _ = state.objects.insert(path.into(), body),
        ("DELETE", _) => _ = state.objects.remove(path),
        _ => {}
    }
    let reply = if status == 403 {
        format!("<Error><Code>AccessDenied</Code><Request>{query}</Request></Error>")
    } else {
        String::new()
    };
    write!(stream, "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{reply}", reply.len())
        .unwrap();
}
