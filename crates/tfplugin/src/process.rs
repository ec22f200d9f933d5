//! One provider process, and gRPC calls to it.

use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use hyper_util::rt::TokioIo;
use prost::Message;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, Command};
use tonic::client::Grpc;
use tonic::transport::{Channel, Endpoint};
use tonic::{Request, Status, Streaming};
use warden::{Error, Result};

use crate::wire::Empty;

const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
const HANDSHAKE: Duration = Duration::from_secs(60);
const MAX_MESSAGE: usize = 256 << 20;
/// Unless every one of these is off, the AWS provider formats request bodies, secrets included, into its log.
const LOGS: [&str; 7] =
    ["SDK", "PROVIDER", "PROVIDER_AWS", "SDK_PROTO", "SDK_MUX", "SDK_FRAMEWORK", "SDK_HELPER_SCHEMA"];

/// Dropping it kills the process.
pub struct Process {
    pub channel: Channel,
    pub protocol: u8,
    _child: Child,
    _sockets: tempfile::TempDir,
}

impl Process {
    /// The process gets `environment` and nothing else of ours.
    pub async fn launch(binary: &Path, environment: Vec<(OsString, OsString)>) -> Result<Self> {
        let failed = |why: &dyn std::fmt::Display| {
            Error::Invalid(format!("the provider {} did not start: {why}", binary.display()))
        };
        let sockets = socket_folder().map_err(|error| failed(&error))?;
        let mut command = Command::new(binary);
        (command.env_clear().envs(LOGS.map(|log| (format!("TF_LOG_{log}"), "off"))).envs(environment))
            .envs([
                ("TF_PLUGIN_MAGIC_COOKIE", COOKIE),
                ("PLUGIN_PROTOCOL_VERSIONS", "5,6"),
                ("CHECKPOINT_DISABLE", "1"),
            ])
            .env("PLUGIN_UNIX_SOCKET_DIR", sockets.path())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            // A signal to the terminal's whole group must not end a change that is under way.
            .process_group(0)
            .kill_on_drop(true);
        die_with_us(&mut command);
        let mut child = command.spawn().map_err(|error| failed(&error))?;
        let mut stdout = BufReader::new(child.stdout.take().ok_or_else(|| failed(&"it has no output"))?);
        let mut line = String::new();
        let greeted = tokio::time::timeout(HANDSHAKE, (&mut stdout).take(8192).read_line(&mut line)).await;
        greeted.map_err(|_| failed(&"it said nothing for a minute"))?.map_err(|error| failed(&error))?;
        tokio::spawn(async move { tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await });
        let (protocol, socket) = match line.trim().split('|').collect::<Vec<_>>()[..] {
            ["1", "5", "unix", socket, "grpc", ..] => (5, socket.to_string()),
            ["1", "6", "unix", socket, "grpc", ..] => (6, socket.to_string()),
            _ => return Err(failed(&"it does not speak plugin protocol 5 or 6")),
        };
        let connect = tower::service_fn(move |_| {
            let socket = socket.clone();
            async move { tokio::net::UnixStream::connect(socket).await.map(TokioIo::new) }
        });
        let channel = Endpoint::from_static("http://provider")
            .connect_with_connector(connect)
            .await
            .map_err(|error| failed(&error))?;
        // A provider that prints enough blocks, unless someone reads this stream.
        let printed = stream::<Empty, Empty>(channel.clone(), "/plugin.GRPCStdio/StreamStdio".into(), Empty {});
        tokio::spawn(async move {
            if let Ok(mut printed) = printed.await {
                while let Ok(Some(_)) = printed.message().await {}
            }
        });
        Ok(Process { channel, protocol, _child: child, _sockets: sockets })
    }

    /// `method` has its protocol 5 name.
    pub fn path(&self, method: &str) -> String {
        let method = match (self.protocol, method) {
            (6, "GetSchema") => "GetProviderSchema",
            (6, "Configure") => "ConfigureProvider",
            (6, "ValidateResourceTypeConfig") => "ValidateResourceConfig",
            _ => method,
        };
        format!("/tfplugin{}.Provider/{method}", self.protocol)
    }

    pub async fn call<Q, A>(&self, method: &str, request: Q, deadline: Duration) -> Result<A, Status>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        let answer =
            async { self.stream(method, request).await?.message().await?.ok_or_else(|| Status::unknown("no answer")) };
        tokio::time::timeout(deadline, answer).await.unwrap_or_else(|_| Err(Status::deadline_exceeded("")))
    }

    pub async fn stream<Q: Message + 'static, A: Message + Default + 'static>(
        &self,
        method: &str,
        request: Q,
    ) -> Result<Streaming<A>, Status> {
        stream(self.channel.clone(), self.path(method), request).await
    }
}

async fn stream<Q: Message + 'static, A: Message + Default + 'static>(
    channel: Channel,
    path: String,
    request: Q,
) -> Result<Streaming<A>, Status> {
    let mut grpc = Grpc::new(channel).max_decoding_message_size(MAX_MESSAGE);
    grpc.ready().await.map_err(|error| Status::unavailable(error.to_string()))?;
    let path = path.try_into().map_err(|_| Status::internal("bad method"))?;
    Ok(grpc.server_streaming(Request::new(request), path, tonic_prost::ProstCodec::default()).await?.into_inner())
}

/// A socket's path must fit in about 100 bytes, which a deep `TMPDIR` would exceed.
pub fn socket_folder() -> std::io::Result<tempfile::TempDir> {
    let parent = Some(std::env::temp_dir()).filter(|folder| folder.as_os_str().len() < 60).unwrap_or("/tmp".into());
    tempfile::Builder::new().prefix("tfwarden").tempdir_in(parent)
}

/// Covers being killed outright, when no destructor runs.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "there is no safe way to run code between fork and exec")]
fn die_with_us(command: &mut Command) {
    // SAFETY: the closure makes one system call, which is safe after a fork, and allocates nothing.
    unsafe {
        command.pre_exec(|| {
            // Lambda refuses this call, and ends the whole sandbox anyway.
            _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
            Ok(())
        });
    }
}

#[cfg(not(target_os = "linux"))]
fn die_with_us(_: &mut Command) {}
