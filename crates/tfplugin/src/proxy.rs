//! Stands between Terraform and the AWS provider, answers the reads that need not be made, and passes on all else.
//!
//! Terraform opens one connection for each provider configuration, and each gets a process of its own.

use std::convert::Infallible;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use rules::plan::cache::EmptyValues;
use serde_json::{Value, json};
use tfstate::codec;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::OnceCell;
use tokio::task::JoinSet;
use tonic::Status;
use tonic::body::Body;
use tower::ServiceExt;
use warden::ports::Schemas;
use warden::{Error, Result};

use crate::Installed;
use crate::process::{Process, socket_folder};
use crate::schemas::{self, Catalogue, WHO_AM_I};
use crate::wire::{self, DynamicValue};

/// A flag and a length come before each gRPC message.
const FRAME_HEADER: usize = 5;

/// One read that Terraform has asked for.
pub struct Question<'a> {
    pub type_name: &'a str,

    pub stored: &'a Value,
    /// The provider block, as Terraform evaluated it.
    pub settings: &'a Value,
    /// The account and the region that the configured provider says it is in, if it could say.
    pub place: Option<&'a (String, String)>,
    pub provider_version: &'a str,
}

#[async_trait]
pub trait Shortcut: Send + Sync {
    /// Whether any read might be skipped. If not, the provider is asked nothing on our account.
    async fn has_evidence(&self) -> bool;
    /// `None` if the read has to be made.
    async fn skip(&self, question: Question<'_>) -> Option<EmptyValues>;
}

/// Dropping it ends every process that it started.
pub struct Proxy {
    /// One entry of `TF_REATTACH_PROVIDERS`.
    pub reattach: Value,
    _server: JoinSet<()>,
    _socket: tempfile::TempDir,
}

struct Connection {
    process: Process,
    catalogue: Arc<Catalogue>,
    shortcut: Arc<dyn Shortcut>,
    settings: OnceLock<Value>,
    place: OnceCell<Option<(String, String)>>,
}

async fn launch(installed: &Installed) -> Result<Process> {
    // This is the user's own provider in the user's own plan, so it gets their whole environment.
    Process::launch(&installed.binary, std::env::vars_os().collect()).await
}

impl Proxy {
    pub async fn start(installed: Installed, cache: &Path, shortcut: Arc<dyn Shortcut>) -> Result<Self> {
        let (first, catalogue) = futures::try_join!(launch(&installed), Catalogue::load(&installed, cache))?;
        let failed = |error| Error::Invalid(format!("the proxy could not listen: {error}"));
        let folder = socket_folder().map_err(failed)?;
        let socket = folder.path().join("proxy");
        let listener = UnixListener::bind(&socket).map_err(failed)?;
        let reattach = json!({
            "Protocol": "grpc", "ProtocolVersion": first.protocol, "Pid": std::process::id(), "Test": true,
            "Addr": {"Network": "unix", "String": socket},
        });
        let catalogue = Arc::new(catalogue);
        let mut first = Some(first);
        let mut server = JoinSet::new();
        server.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                connections.spawn(serve(stream, first.take(), installed.clone(), catalogue.clone(), shortcut.clone()));
            }
        });
        Ok(Proxy { reattach, _server: server, _socket: folder })
    }
}

async fn serve(
    stream: UnixStream,
    spare: Option<Process>,
    installed: Installed,
    catalogue: Arc<Catalogue>,
    shortcut: Arc<dyn Shortcut>,
) {
    let process = match spare {
        Some(process) => Ok(process),
        None => launch(&installed).await,
    };
    // If it did not start, Terraform sees the connection close and says so.
    let Ok(process) = process else { return };
    let connection =
        Arc::new(Connection { process, catalogue, shortcut, settings: OnceLock::new(), place: OnceCell::new() });
    let service = hyper::service::service_fn(move |request| {
        let connection = connection.clone();
        async move { Ok::<_, Infallible>(connection.answer(request).await.unwrap_or_else(Status::into_http)) }
    });
    let mut http2 = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
    _ = http2.max_concurrent_streams(None).serve_connection(TokioIo::new(stream), service).await;
}

impl Connection {
    async fn answer(&self, request: Request<Incoming>) -> Result<Response<Body>, Status> {
        let method =
            ["ReadResource", "Configure"].into_iter().find(|method| request.uri().path() == self.process.path(method));
        let Some(method) = method else { return self.forward(request.map(Body::new)).await };
        let (head, body) = request.into_parts();
        let frame = body.collect().await.map_err(|error| Status::aborted(error.to_string()))?.to_bytes();
        // A compressed message would have its flag set. Terraform sends none, and one would simply be passed on.
        let message = frame.get(FRAME_HEADER..).filter(|_| frame[0] == 0).unwrap_or_default();
        if method == "Configure" {
            self.note_settings(message);
        } else if let Some(unchanged) = self.skip(message).await {
            return Ok(reply(&unchanged));
        }
        self.forward(Request::from_parts(head, Body::new(Full::new(frame)))).await
    }

    async fn forward(&self, request: Request<Body>) -> Result<Response<Body>, Status> {
        self.process
            .channel
            .clone()
            .oneshot(request)
            .await
            .map_err(|error| Status::unavailable(format!("the provider has stopped: {error}")))
    }

    fn note_settings(&self, message: &[u8]) -> Option<()> {
        let request = wire::ConfigureRequest::decode(message).ok()?;
        let schema = schemas::decode(&self.catalogue.wire.provider)?;
        self.settings.set(DynamicValue::value(&request.config, &schema.root).ok()?).ok()
    }

    async fn skip(&self, message: &[u8]) -> Option<wire::StateResponse> {
        let request = wire::ReadRequest::decode(message).ok()?;
        let schema = self.catalogue.resource(&request.type_name)?;
        let stored = DynamicValue::value(&request.state, &schema.root).ok()?;
        let settings = self.settings.get();
        let place = self.place.get_or_init(|| async {
            if settings.is_some() && self.shortcut.has_evidence().await { self.ask_place().await } else { None }
        });
        let question = Question {
            type_name: &request.type_name,

            stored: &stored,
            settings: settings.unwrap_or(&Value::Null),
            place: place.await.as_ref(),
            provider_version: self.catalogue.version(),
        };
        let empty_values = self.shortcut.skip(question).await?;
        let state = DynamicValue::packed(codec::patched(&request.state?.msgpack, &schema.root, &empty_values).ok()?);
        Some(wire::StateResponse {
            state,
            diagnostics: Vec::new(),
            private: request.private,
            identity: request.identity,
        })
    }

    /// Profiles, roles and variables all bear on where a provider points, and only the provider knows how.
    async fn ask_place(&self) -> Option<(String, String)> {
        let ask = |type_name: &'static str| async move {
            let schema = schemas::decode(self.catalogue.wire.data_sources.get(type_name)?)?;
            let config = DynamicValue::packed(codec::encode(&json!({}), &schema.root).ok()?);
            let request = wire::DataSourceRequest { type_name: type_name.into(), config };
            let response: wire::StateResponse =
                self.process.call("ReadDataSource", request, Duration::from_secs(20)).await.ok()?;
            let value = DynamicValue::value(&response.state, &schema.root)
                .ok()
                .filter(|_| wire::error_in(&response.diagnostics).is_none())?;
            value["id"].as_str().map(String::from)
        };
        let (account, region) = futures::join!(ask(WHO_AM_I[0]), ask(WHO_AM_I[1]));
        account.zip(region)
    }
}

fn reply(message: &impl Message) -> Response<Body> {
    let encoded = message.encode_to_vec();
    let length = u32::try_from(encoded.len()).unwrap_or(u32::MAX).to_be_bytes();
    let trailers = HeaderMap::from_iter([(Status::GRPC_STATUS, HeaderValue::from_static("0"))]);
    let body =
        Full::new(Bytes::from([&[0][..], &length, &encoded].concat())).with_trailers(async { Some(Ok(trailers)) });
    let mut response = Response::new(Body::new(body));
    response.headers_mut().insert(http::header::CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    response
}
