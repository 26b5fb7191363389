//! TLS, with certificates that each test makes for itself.

use std::fs;

use mongodb::bson::{Document, doc};
use mongodb::sync::Client;
use rcgen::{
    BasicConstraints, CertificateParams, CertificateRevocationListParams, CertifiedIssuer, DnType, IsCa, KeyIdMethod,
    KeyPair, RevokedCertParams, SerialNumber, date_time_ymd,
};

use crate::harness::{Folder, Server};
use crate::raw::{Socket, at};

/// Writes `ca.pem`, `crl.pem`, and a certificate with its key for the server and for three clients.
pub fn with_certificates() -> Folder {
    let folder = Folder::new();
    let write = |name: &str, text: String| fs::write(folder.path().join(format!("{name}.pem")), text).unwrap();
    let [trusted, unknown] = ["trusted", "unknown"].map(|name| {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
    });
    for (name, serial, issuer) in
        [("server", 1, &trusted), ("good", 2, &trusted), ("revoked", 3, &trusted), ("foreign", 4, &unknown)]
    {
        let (mut params, key) =
            (CertificateParams::new(["127.0.0.1".to_owned()]).unwrap(), KeyPair::generate().unwrap());
        params.serial_number = Some(SerialNumber::from_slice(&[serial]));
        write(name, key.serialize_pem() + &params.signed_by(&key, issuer).unwrap().pem());
    }
    let (serial_number, revocation_time) = (SerialNumber::from_slice(&[3]), date_time_ymd(2020, 1, 1));
    let revocations = CertificateRevocationListParams {
        this_update: revocation_time,
        next_update: date_time_ymd(2200, 1, 1),
        crl_number: SerialNumber::from_slice(&[1]),
        issuing_distribution_point: None,
        revoked_certs: vec![RevokedCertParams {
            serial_number,
            revocation_time,
            reason_code: None,
            invalidity_date: None,
        }],
        key_identifier_method: KeyIdMethod::Sha256,
    };
    write("crl", revocations.signed_by(&trusted).unwrap().pem().unwrap());
    write("ca", trusted.pem());
    folder
}

fn start(flags: &str) -> Server {
    let flags: Vec<_> = flags.split(' ').chain(["--tlsCertificateKeyFile", "server.pem"]).collect();
    with_certificates().start(&flags)
}

/// A client that is expected to fail gives up sooner.
fn client(server: &Server, certificate: Option<&str>, is_welcome: bool) -> Client {
    let folder = server.folder.path().display();
    let own = certificate.map(|name| format!("&tlsCertificateKeyFile={folder}/{name}.pem")).unwrap_or_default();
    let (port, patience) = (server.port, if is_welcome { 60_000 } else { 700 });
    let uri = format!(
        "mongodb://127.0.0.1:{port}/?serverSelectionTimeoutMS={patience}&tls=true&tlsCAFile={folder}/ca.pem{own}"
    );
    Client::with_uri_str(uri).unwrap()
}

#[test]
fn an_optional_mode_serves_both_kinds_on_one_port() {
    let server = start("--sslMode preferSSL --tlsDisabledProtocols TLS1_3");
    let document = doc! { "_id": 1, "text": "x".repeat(3 << 20) };
    let collection = client(&server, None, true).database("test").collection::<Document>("c");
    collection.insert_one(&document).run().unwrap();
    assert!(collection.find_one(doc! {}).run().unwrap() == Some(document));
    assert_eq!(at(&Socket::to(&server).run("{count: 'c'}"), "n"), "1");
}

#[test]
fn many_clients_at_once_are_answered_whatever_the_size_of_their_records() {
    let server = start("--tlsMode requireTLS");
    let collection = client(&server, None, true).database("test").collection::<Document>("c");
    let converse = |client: i32| {
        // Around the sizes of one read and of one record.
        for size in [100, 3800, 16_000].into_iter().flat_map(|least| (least..least + 400).step_by(40)) {
            let document = doc! { "_id": size * 8 + client, "text": "x".repeat((size + client * 5) as usize) };
            collection.insert_one(&document).run().unwrap();
            assert!(collection.find_one(doc! { "_id": size * 8 + client }).run().unwrap() == Some(document));
        }
    };
    std::thread::scope(|scope| (0..8).for_each(|client| _ = scope.spawn(move || converse(client))));
}

#[test]
fn clients_need_a_certificate_that_the_authority_stands_by() {
    for (flags, allows_none) in [("", false), (" --tlsAllowConnectionsWithoutCertificates", true)] {
        let server = start(&format!("--tlsMode requireTLS --tlsCAFile ca.pem --tlsCRLFile crl.pem{flags}"));
        for (certificate, is_welcome) in
            [(Some("good"), true), (None, allows_none), (Some("revoked"), false), (Some("foreign"), false)]
        {
            let outcome =
                client(&server, certificate, is_welcome).database("test").run_command(doc! { "ping": 1 }).run();
            assert_eq!(outcome.is_ok(), is_welcome, "{certificate:?}{flags}: {outcome:?}");
        }
    }
}

#[test]
fn plain_and_unfinished_connections_are_closed() {
    let server = start("--tlsMode requireTLS --setParameter stalledConnectionTimeoutMillis=1000");
    let mut plain = Socket::to(&server);
    assert!(at(&plain.run("{ping: 1}"), "errmsg").contains("only TLS"));
    let (mut silent, mut halfway) = (Socket::to(&server), Socket::to(&server));
    halfway.send(&[&[0x16, 3, 1, 2, 0][..], &[1; 20]].concat());
    assert!(plain.is_closed() && silent.is_closed() && halfway.is_closed());
}
