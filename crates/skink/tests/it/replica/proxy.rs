//! The network between a test's members. Each member's host is a proxy, which can tell the others' connections apart.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{sleep, spawn};
use std::time::Duration;

#[derive(Default)]
pub struct Network {
    /// Where each member really listens.
    ports: Mutex<Vec<u16>>,
    /// Bytes do not pass from the first to the second. They wait, as TCP's would.
    pub cuts: Mutex<HashSet<(usize, usize)>>,
    /// The reply to the next client's request that holds this is lost, with its connection.
    pub loses_reply_to: Mutex<Option<&'static str>>,
    /// How many more bytes pass between members before they wait, if that is limited.
    pub allowance: Mutex<Option<usize>>,
    has_ended: AtomicBool,
    proxies: Mutex<Vec<u16>>,
}

impl Network {
    /// Returns the next member's host.
    pub fn add(self: &Arc<Self>) -> String {
        let (listener, network) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::clone(self));
        let (address, member) = (listener.local_addr().unwrap(), self.ports.lock().unwrap().len());
        self.ports.lock().unwrap().push(0);
        self.proxies.lock().unwrap().push(address.port());
        spawn(move || {
            for caller in listener.incoming().flatten().take_while(|_| !network.has_ended.load(SeqCst)) {
                let network = Arc::clone(&network);
                spawn(move || network.connect(caller, member));
            }
        });
        address.to_string()
    }

    /// 0 while it is down, as another test's server may then get its port.
    pub fn set_port(&self, member: usize, port: u16) {
        self.ports.lock().unwrap()[member] = port;
    }

    pub fn end(&self) {
        self.has_ended.store(true, SeqCst);
        self.proxies.lock().unwrap().iter().for_each(|&port| _ = TcpStream::connect(("127.0.0.1", port)));
    }

    fn connect(self: Arc<Self>, mut caller: TcpStream, member: usize) -> std::io::Result<()> {
        let mut first = [0; 16];
        caller.read_exact(&mut first)?;
        let ports = self.ports.lock().unwrap().clone();
        let is_member = first.starts_with(b"SKINKSET");
        let from = ports.iter().position(|port| is_member && port.to_le_bytes() == first[10..12]);
        if ports[member] == 0 || (is_member && from.is_none()) {
            return Ok(());
        }
        let mut callee = TcpStream::connect(("127.0.0.1", ports[member]))?;
        [&caller, &callee].iter().try_for_each(|stream| stream.set_nodelay(true))?;
        callee.write_all(&first)?;
        let (network, back, loses_reply) =
            (Arc::clone(&self), (callee.try_clone()?, caller.try_clone()?), Arc::new(AtomicBool::new(false)));
        let is_lost = Arc::clone(&loses_reply);
        spawn(move || network.pass(back, from.map(|from| (member, from)), |_| !is_lost.load(SeqCst)));
        self.pass((caller, callee), from.map(|from| (from, member)), |bytes| {
            let holds = |text: &mut &str| bytes.windows(text.len()).any(|window| window == text.as_bytes());
            loses_reply
                .fetch_or(from.is_none() && self.loses_reply_to.lock().unwrap().take_if(holds).is_some(), SeqCst);
            true
        });
        Ok(())
    }

    fn pass(
        &self,
        (mut source, mut sink): (TcpStream, TcpStream),
        way: Option<(usize, usize)>,
        goes_on: impl Fn(&[u8]) -> bool,
    ) {
        let (mut buffer, ports) = (vec![0; 64 << 10], self.ports.lock().unwrap().clone());
        let first_ends = |(from, to): (usize, usize)| (ports[from], ports[to]);
        let ends = |(from, to): (usize, usize)| self.ports.lock().map(|ports| (ports[from], ports[to])).unwrap();
        while let Ok(size @ 1..) = source.read(&mut buffer) {
            while way.is_some_and(|way| !self.lets_through(way, size) && ends(way) == first_ends(way))
                && !self.has_ended.load(SeqCst)
            {
                sleep(Duration::from_millis(5));
            }
            if way.is_some_and(|way| ends(way) != first_ends(way))
                || !goes_on(&buffer[..size])
                || sink.write_all(&buffer[..size]).is_err()
            {
                break;
            }
        }
        [source, sink].iter().for_each(|stream| _ = stream.shutdown(Shutdown::Both));
    }

    fn lets_through(&self, way: (usize, usize), size: usize) -> bool {
        const SMALL: usize = 1000;
        let mut allowance = self.allowance.lock().unwrap();
        if self.cuts.lock().unwrap().contains(&way) || (size > SMALL && *allowance == Some(0)) {
            return false;
        }
        *allowance = allowance.map(|left| left.saturating_sub(size));
        true
    }
}
